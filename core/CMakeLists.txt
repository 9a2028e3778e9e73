# One library a layer, each linking only to those below it.

find_package(Eigen3 REQUIRED NO_MODULE)
find_package(hwy REQUIRED)

rbm_library(rbm_base
  SOURCES base/bits.cc base/cpu_quota.cc base/error.cc base/random.cc base/thread_pool.cc
  PUBLIC fmt::fmt Threads::Threads)

rbm_library(rbm_kernels
  SOURCES kernels/activation.cc kernels/bit_product.cc kernels/dense_product.cc
          kernels/instruction_set.cc kernels/packing.cc kernels/product.cc kernels/weight_update.cc
  PUBLIC rbm_base
  PRIVATE hwy::hwy)

# Each level gets its own Eigen namespace and is always optimized, outside LTO. Otherwise the
# linker would keep one level's copy of each shared inline function for all of them.
function(rbm_add_eigen_level level)
  set(target rbm_eigen_${level})
  add_library(${target} OBJECT kernels/eigen_product.cc)
  rbm_configure(${target})
  target_link_libraries(${target} PRIVATE Eigen3::Eigen)
  target_compile_definitions(${target} PRIVATE
    Eigen=Eigen${level} RBM_EIGEN_PRODUCT=AddEigenProduct${level} NDEBUG)
  # GCC 12 warns about the deliberately undefined vectors in its own AVX-512 headers.
  target_compile_options(${target} PRIVATE -O3 -fno-lto ${ARGN}
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  target_sources(rbm_kernels PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

rbm_add_eigen_level(Baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  rbm_add_eigen_level(Avx2 -mavx2 -mfma)
  rbm_add_eigen_level(Avx512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma)
endif()

rbm_library(rbm_model
  SOURCES model/layer.cc model/rbm.cc
  PUBLIC rbm_kernels
  PRIVATE Eigen3::Eigen)

rbm_library(rbm_sample
  SOURCES sample/gibbs.cc sample/parallel_tempering.cc sample/tempered.cc
  PUBLIC rbm_model)

rbm_library(rbm_evaluate
  SOURCES evaluate/ais.cc evaluate/exact.cc
  PUBLIC rbm_sample)

rbm_library(rbm_train
  SOURCES train/gradient.cc train/learner.cc train/negative_phase.cc train/row_set.cc
  PUBLIC rbm_evaluate
  PRIVATE Eigen3::Eigen)
