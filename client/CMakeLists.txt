rbm_library(rbm_client
  SOURCES balancing.cc client.cc load.cc
  PUBLIC rbm_wire
  PRIVATE rbm_health_api absl::strings)
add_library(rbm::client ALIAS rbm_client)

rbm_program(rbm-example SOURCES example.cc PRIVATE rbm_client)

# What rbm-train-mpi needs too.
rbm_library(rbm_cli
  SOURCES cli/describe.cc cli/files.cc cli/remedies.cc cli/session.cc cli/terminal.cc cli/training_files.cc
  PUBLIC rbm_client absl::strings CLI11::CLI11 nlohmann_json::nlohmann_json)

rbm_program(rbm
  SOURCES cli/arguments.cc cli/bench.cc cli/charts.cc cli/evaluation.cc cli/filters.cc
          cli/html.cc cli/inference_commands.cc cli/main.cc cli/model_commands.cc
          cli/private_server.cc cli/ratings_commands.cc cli/report.cc cli/report_samples.cc
          cli/scoring_commands.cc cli/training_commands.cc
  PRIVATE rbm_cli)
