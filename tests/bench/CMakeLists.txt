find_package(benchmark REQUIRED)

rbm_program(rbm-kernel-bench SOURCES kernel_bench.cc PRIVATE rbm_core benchmark::benchmark)

# Each level gets its own Eigen namespace and is always optimized, outside LTO. Otherwise the
# linker would keep one level's copy of each shared inline function for all of them.
function(rbm_add_eigen_level level)
  set(target rbm_eigen_${level})
  add_library(${target} OBJECT eigen_product.cc)
  rbm_configure(${target})
  target_link_libraries(${target} PRIVATE Eigen3::Eigen)
  target_compile_definitions(${target} PRIVATE
    Eigen=Eigen${level} RBM_EIGEN_PRODUCT=AddEigenProduct${level} NDEBUG)
  # GCC 12 warns about the deliberately undefined vectors in its own AVX-512 headers.
  target_compile_options(${target} PRIVATE -O3 -fno-lto ${ARGN}
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  target_sources(rbm-kernel-bench PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

rbm_add_eigen_level(Baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  rbm_add_eigen_level(Avx2 -mavx2 -mfma)
  rbm_add_eigen_level(Avx512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma)
endif()

rbm_program(rbm-speed-bench SOURCES speed_bench.cc PRIVATE rbm_core)

if(RBM_BUILD_SERVICE)
  rbm_program(rbm-online-bench SOURCES online_bench.cc PRIVATE rbm_client)
  rbm_program(rbm-load-bench SOURCES load_bench.cc PRIVATE rbm_client absl::synchronization)
endif()
