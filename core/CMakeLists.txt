# One library a layer, each linking only to those below it.

find_package(hwy REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

rbm_library(rbm_base
  SOURCES base/bits.cc base/error.cc base/machine.cc base/matrix.cc base/random.cc
          base/rows.cc base/thread_pool.cc
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)

rbm_library(rbm_kernels
  SOURCES kernels/activation.cc kernels/dense_product.cc kernels/instruction_set.cc
          kernels/packing.cc kernels/product.cc kernels/row_sums.cc kernels/table_sums.cc
          kernels/weight_update.cc
  PUBLIC rbm_base
  PRIVATE hwy::hwy)

rbm_library(rbm_model
  SOURCES model/bm.cc model/cell_text.cc model/cells.cc model/column_inference.cc model/column_survey.cc
          model/columns.cc model/dbm.cc model/labels.cc model/layer.cc model/mean_field.cc
          model/model.cc model/rbm.cc model/row_encoder.cc model/stack.cc model/units/binary.cc
          model/units/categorical.cc model/units/gaussian.cc model/units/rectified.cc
  PUBLIC rbm_kernels
  PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)

rbm_library(rbm_sample
  SOURCES sample/clamping.cc sample/gibbs.cc sample/parallel_tempering.cc sample/sampling.cc
          sample/single_site.cc sample/tempered.cc sample/undirected_part.cc
  PUBLIC rbm_model
  PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)

rbm_library(rbm_evaluate
  SOURCES evaluate/ais.cc evaluate/anomaly.cc evaluate/diagnosis.cc evaluate/exact.cc
          evaluate/fit.cc evaluate/likelihood.cc evaluate/missing.cc evaluate/partition.cc
          evaluate/queries.cc evaluate/site_sums.cc
  PUBLIC rbm_sample
  PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)

rbm_library(rbm_train
  SOURCES train/backprop.cc train/bm_trainee.cc train/course.cc train/dbm_trainee.cc
          train/divergence.cc train/fine_tuning.cc train/gradient.cc train/learner.cc
          train/monitor.cc train/negative_phase.cc train/online.cc train/options.cc train/recipe.cc
          train/row_set.cc train/run.cc train/search.cc train/stages.cc train/team.cc
          train/trainee.cc train/trainer.cc
  PUBLIC rbm_evaluate
  PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen>)

rbm_library(rbm_io
  SOURCES io/array_format.cc io/byte_source.cc io/checksum.cc io/csv_escape.cc io/element_type.cc
          io/fasta_format.cc io/file.cc io/file_system.cc io/libsvm_format.cc io/model_file.cc
          io/model_tensors.cc io/picture.cc
          io/record_parser.cc io/safetensors.cc io/table_reader.cc io/table_writer.cc
          io/text_format.cc io/text_layout.cc io/text_source.cc
  PUBLIC rbm_model
  PRIVATE $<BUILD_INTERFACE:Eigen3::Eigen> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>
          PNG::PNG ZLIB::ZLIB ${CSV_LIBRARY})
target_include_directories(rbm_io SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})

add_library(rbm_core INTERFACE)
target_link_libraries(rbm_core INTERFACE rbm_train rbm_io)
add_library(rbm::core ALIAS rbm_core)
