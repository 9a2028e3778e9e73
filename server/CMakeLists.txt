find_package(Boost 1.74 CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)
find_path(ONNX_PROTO_DIR onnx/onnx.proto REQUIRED)

rbm_proto_library(rbm_records PROTOS store/records.proto PUBLIC rbm_api)
rbm_proto_library(rbm_open_inference PROTOS oip/open_inference.proto)
rbm_proto_library(rbm_onnx ROOT ${ONNX_PROTO_DIR} PROTOS onnx/onnx.proto)

rbm_library(rbm_server
  SOURCES host.cc server.cc
  FOLDERS convert jobs learning oip ops private rpc store transport
  PUBLIC rbm_records rbm_open_inference rbm_wire
  PRIVATE rbm_health_api rbm_onnx absl::strings Boost::headers gRPC::grpc++_reflection
          nlohmann_json::nlohmann_json OpenSSL::SSL prometheus-cpp::core spdlog::spdlog
          ZLIB::ZLIB)
target_compile_definitions(rbm_server PRIVATE RBM_VERSION="${PROJECT_VERSION}")

rbm_program(rbm-server SOURCES command_line.cc main.cc
  PRIVATE rbm_server absl::synchronization CLI11::CLI11 nlohmann_json::nlohmann_json)
