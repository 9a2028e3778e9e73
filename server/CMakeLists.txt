find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(spdlog REQUIRED)
find_path(ONNX_PROTO_DIR onnx/onnx.proto REQUIRED)

# Debian builds cpp-httplib as a library; elsewhere it is one header.
pkg_check_modules(HTTPLIB QUIET IMPORTED_TARGET cpp-httplib)
if(HTTPLIB_FOUND)
  set(httplib PkgConfig::HTTPLIB)
else()
  find_path(HTTPLIB_INCLUDE_DIR httplib.h REQUIRED)
  add_library(rbm_httplib INTERFACE)
  target_include_directories(rbm_httplib SYSTEM INTERFACE ${HTTPLIB_INCLUDE_DIR})
  target_compile_definitions(rbm_httplib INTERFACE CPPHTTPLIB_OPENSSL_SUPPORT)
  set(httplib rbm_httplib)
endif()

rbm_proto_library(rbm_records PROTOS store/records.proto PUBLIC rbm_api)
rbm_proto_library(rbm_open_inference PROTOS oip/open_inference.proto)
rbm_proto_library(rbm_onnx ROOT ${ONNX_PROTO_DIR} PROTOS onnx/onnx.proto)

rbm_library(rbm_server
  SOURCES host.cc server.cc
  FOLDERS convert jobs learning oip ops rpc store transport
  PUBLIC rbm_records rbm_open_inference rbm_wire rbm_train rbm_io
  PRIVATE rbm_health_api rbm_onnx ${httplib} absl::strings gRPC::grpc++_reflection
          nlohmann_json::nlohmann_json OpenSSL::SSL prometheus-cpp::core spdlog::spdlog)
target_compile_definitions(rbm_server PRIVATE RBM_VERSION="${PROJECT_VERSION}")

rbm_program(rbm-server SOURCES command_line.cc main.cc
  PRIVATE rbm_server absl::synchronization CLI11::CLI11 nlohmann_json::nlohmann_json)
