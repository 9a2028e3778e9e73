find_package(MPI QUIET COMPONENTS C)
if(NOT MPI_C_FOUND)
  message(STATUS "There is no MPI, so rbm-train-mpi is left out")
  return()
endif()

rbm_program(rbm-train-mpi SOURCES command_line.cc main.cc ranks.cc
  PRIVATE rbm_cli rbm_server MPI::MPI_C)
target_compile_definitions(rbm-train-mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
# The .deb leaves it out, and so needs no MPI.
install(TARGETS rbm-train-mpi COMPONENT mpi)
