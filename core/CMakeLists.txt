# One library a layer, each linking only to those below it.

find_package(hwy REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

rbm_library(rbm_base
  FOLDERS base
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)

rbm_library(rbm_kernels
  FOLDERS kernels
  PUBLIC rbm_base
  PRIVATE hwy::hwy)

rbm_library(rbm_model
  FOLDERS model
  PUBLIC rbm_kernels
  PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)

rbm_library(rbm_sample
  FOLDERS sample
  PUBLIC rbm_model
  PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)

rbm_library(rbm_evaluate
  FOLDERS evaluate
  PUBLIC rbm_sample
  PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)

rbm_library(rbm_train
  FOLDERS train
  PUBLIC rbm_evaluate
  PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)

rbm_library(rbm_io
  FOLDERS io
  PUBLIC rbm_model
  PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
          PNG::PNG ZLIB::ZLIB ${CSV_LIBRARY})
target_include_directories(rbm_io SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})

add_library(rbm_core INTERFACE)
target_link_libraries(rbm_core INTERFACE rbm_train rbm_io)
add_library(rbm::core ALIAS rbm_core)
