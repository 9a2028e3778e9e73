# Without RBM_FUZZ the targets are only compiled, so that they keep up with the code.
foreach(name model_fuzzer table_fuzzer)
  if(RBM_FUZZ)
    rbm_program(${name} SOURCES ${name}.cc PRIVATE rbm_io -fsanitize=fuzzer)
  else()
    rbm_library(${name} SOURCES ${name}.cc PRIVATE rbm_io)
  endif()
endforeach()
