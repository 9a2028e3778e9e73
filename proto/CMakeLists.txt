# Compiles .proto files, named relative to ROOT or the calling folder, into a library. Its headers
# count as system headers, so that our warnings and lint leave generated code alone.
function(rbm_proto_library target)
  cmake_parse_arguments(ARG "" "ROOT" "PROTOS;PUBLIC" ${ARGN})
  if(NOT ARG_ROOT)
    set(ARG_ROOT ${CMAKE_CURRENT_SOURCE_DIR})
  endif()
  set(out ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${out})
  file(GLOB imports ${PROJECT_SOURCE_DIR}/proto/rbm/v1/*.proto)
  add_library(${target} STATIC)
  foreach(proto ${ARG_PROTOS})
    string(REGEX REPLACE "\\.proto$" "" stem ${out}/${proto})
    set(files ${stem}.pb.cc ${stem}.pb.h)
    set(grpc_flags)
    if(proto MATCHES "_service\\.proto$")
      list(APPEND files ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
      set(grpc_flags --grpc_out=${out}
                     --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
    endif()
    add_custom_command(
      OUTPUT ${files}
      COMMAND protobuf::protoc -I${ARG_ROOT} -I${PROJECT_SOURCE_DIR}/proto
              --cpp_out=${out} ${grpc_flags} ${ARG_ROOT}/${proto}
      DEPENDS ${ARG_ROOT}/${proto} ${imports}
      VERBATIM)
    target_sources(${target} PRIVATE ${files})
  endforeach()
  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${out}>)
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf ${ARG_PUBLIC})
endfunction()

rbm_proto_library(rbm_api
  PROTOS rbm/v1/columns.proto rbm/v1/errors.proto rbm/v1/inference_service.proto rbm/v1/job.proto rbm/v1/matrix.proto
         rbm/v1/model.proto rbm/v1/model_service.proto rbm/v1/training.proto
         rbm/v1/training_service.proto
  PUBLIC gRPC::grpc++)

rbm_proto_library(rbm_health_api PROTOS health/health_service.proto PUBLIC gRPC::grpc++)

# What the server and the client both need to speak the API.
rbm_library(rbm_wire
  FOLDERS wire
  PUBLIC rbm_api rbm_core
  PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
