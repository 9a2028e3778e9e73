find_package(GTest REQUIRED)
find_package(ZLIB REQUIRED)
include(GoogleTest)

rbm_library(rbm_test_support
  FOLDERS support
  PUBLIC rbm_core GTest::gmock
  PRIVATE ZLIB::ZLIB)

function(rbm_test target)
  rbm_program(${target} ${ARGN} rbm_test_support GTest::gtest_main)
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  gtest_discover_tests(${target} DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES PROPERTIES TIMEOUT 300)
endfunction()

rbm_test(core_tests
  FOLDERS core
  PRIVATE rbm_core Eigen3::Eigen)

# scripts/test-packages builds it as others would.
rbm_program(rbm-consumer SOURCES packages/consumer.cc PRIVATE rbm::core)
set_target_properties(rbm-consumer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# The manual shows it, and a test of the manual runs it.
rbm_program(rbm-fit-example SOURCES ${PROJECT_SOURCE_DIR}/docs/examples/fit.cc PRIVATE rbm::core)

add_subdirectory(bench)

if(RBM_BUILD_SERVICE)
  rbm_test(server_tests
    FOLDERS server
    PRIVATE rbm_server)

  rbm_test(e2e_tests
    FOLDERS e2e
    PRIVATE rbm_client nlohmann_json::nlohmann_json)
  target_compile_definitions(e2e_tests PRIVATE RBM_PROGRAMS="$<TARGET_FILE_DIR:rbm>")
  add_dependencies(e2e_tests rbm rbm-server rbm-example)

  set(RBM_PYTEST "" CACHE FILEPATH "The pytest of the environment that scripts/test makes")
  set(RBM_KSERVE_PYTHON "" CACHE FILEPATH "A Python that has KServe")
  if(RBM_PYTEST)
    file(GLOB modules CONFIGURE_DEPENDS python/test_*.py)
    foreach(module ${modules})
      get_filename_component(name ${module} NAME_WE)
      add_test(NAME Python.${name} COMMAND ${RBM_PYTEST} -q ${module})
      set_tests_properties(Python.${name} PROPERTIES TIMEOUT 900 ENVIRONMENT
        "RBM_PROGRAMS=$<TARGET_FILE_DIR:rbm>;RBM_KSERVE_PYTHON=${RBM_KSERVE_PYTHON}")
    endforeach()
    # It floods a server from thousands of callers, which takes every core and much memory.
    set_tests_properties(Python.test_endurance PROPERTIES RUN_SERIAL ON)
  endif()
endif()
