# One library a layer, each linking only to those below it.

find_package(hwy REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

set(eigen $<BUILD_INTERFACE:Eigen3::Eigen>)
set(json $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

rbm_library(rbm_base FOLDERS base PUBLIC fmt::fmt Threads::Threads PRIVATE ${eigen} ${json})
target_include_directories(rbm_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
rbm_library(rbm_kernels FOLDERS kernels PUBLIC rbm_base PRIVATE hwy::hwy)
rbm_library(rbm_table FOLDERS table PUBLIC rbm_kernels
  PRIVATE ${eigen} ${json} PNG::PNG ZLIB::ZLIB ${CSV_LIBRARY} ${UTF8PROC_LIBRARY})
rbm_library(rbm_layers FOLDERS layers PUBLIC rbm_kernels PRIVATE ${eigen})
rbm_library(rbm_sample FOLDERS sample PUBLIC rbm_layers PRIVATE ${eigen})
rbm_library(rbm_evaluate FOLDERS evaluate PUBLIC rbm_sample PRIVATE ${eigen})
rbm_library(rbm_train FOLDERS train PUBLIC rbm_evaluate PRIVATE ${eigen})
rbm_library(rbm_kinds FOLDERS kinds PUBLIC rbm_train PRIVATE ${eigen} hwy::hwy)
rbm_library(rbm_core FOLDERS model PUBLIC rbm_kinds rbm_table PRIVATE ${eigen} ${json})
add_library(rbm::core ALIAS rbm_core)
