rbm_library(rbm_client
  SOURCES client.cc load.cc
  PUBLIC rbm_wire
  PRIVATE rbm_health_api)
add_library(rbm::client ALIAS rbm_client)

rbm_program(rbm-example SOURCES example.cc PRIVATE rbm_client)

rbm_program(rbm
  SOURCES cli/arguments.cc cli/bench.cc cli/describe.cc cli/evaluation.cc cli/files.cc cli/html.cc
          cli/inference_commands.cc cli/main.cc cli/model_commands.cc cli/report.cc
          cli/scoring_commands.cc cli/session.cc cli/terminal.cc cli/training_commands.cc
          cli/training_files.cc
  PRIVATE rbm_client rbm_io absl::strings CLI11::CLI11 nlohmann_json::nlohmann_json)
