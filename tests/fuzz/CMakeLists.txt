# Without RBM_FUZZ the targets are only compiled, so that they keep up with the code.
function(rbm_fuzzer name library)
  if(RBM_FUZZ)
    rbm_program(${name} SOURCES ${name}.cc ${ARGN} PRIVATE ${library} -fsanitize=fuzzer)
  else()
    rbm_library(${name} SOURCES ${name}.cc PRIVATE ${library})
  endif()
endfunction()

rbm_fuzzer(model_fuzzer rbm_core)
rbm_fuzzer(table_fuzzer rbm_core)
if(RBM_BUILD_SERVICE)
  rbm_fuzzer(handler_fuzzer rbm_server ../server/local_host.cc)
endif()
