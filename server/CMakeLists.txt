find_package(spdlog REQUIRED)

rbm_proto_library(rbm_records PROTOS store/records.proto PUBLIC rbm_api)
rbm_proto_library(rbm_health_api PROTOS rpc/health_service.proto PUBLIC gRPC::grpc++)

rbm_library(rbm_server
  SOURCES convert/messages.cc convert/trainer_record.cc host.cc jobs/job_table.cc jobs/jobs.cc
          learning/dataset_training.cc learning/online_update.cc learning/partitions.cc
          learning/scratch_rows.cc rpc/call.cc rpc/inference.cc rpc/inference_service.cc
          rpc/model_service.cc rpc/reply_rows.cc rpc/scoring.cc rpc/training_service.cc server.cc
          store/datasets.cc store/manifest.cc store/names.cc store/record_file.cc store/registry.cc
  PUBLIC rbm_records rbm_wire rbm_train rbm_io spdlog::spdlog
  PRIVATE rbm_health_api gRPC::grpc++_reflection)

rbm_program(rbm-server SOURCES main.cc PRIVATE rbm_server CLI11::CLI11)
