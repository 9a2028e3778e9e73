# What `cmake --install` and `cpack` put in place.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(libraries base kernels table layers sample evaluate train kinds core)
# core/rbm.h and client/client.h, with the values that their functions take and return.
set(headers core/rbm.h core/base/bits.h core/base/error.h core/base/matrix.h core/base/rows.h
            core/layers/units/unit_type.h core/table/cells.h core/table/table.h core/train/options.h)
if(RBM_BUILD_SERVICE)
  list(APPEND libraries api health_api wire client)
  list(APPEND headers client/client.h client/credentials.h proto/wire/matrix_writer.h)
  install(DIRECTORY proto/rbm DESTINATION include/rbm/proto)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/generated/rbm DESTINATION include/rbm
    FILES_MATCHING PATTERN "*.h")
  install(TARGETS rbm rbm-server COMPONENT programs)
  install(DIRECTORY docs/ TYPE DOC COMPONENT programs)
endif()
foreach(library ${libraries})
  set_target_properties(rbm_${library} PROPERTIES EXPORT_NAME ${library})
  install(TARGETS rbm_${library} EXPORT rbm-targets)
endforeach()
foreach(header ${headers})
  get_filename_component(folder ${header} DIRECTORY)
  install(FILES ${header} DESTINATION include/rbm/${folder})
endforeach()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/rbm)
install(EXPORT rbm-targets NAMESPACE rbm:: DESTINATION ${package_folder})
configure_file(scripts/rbm-config.cmake.in rbm-config.cmake @ONLY)
write_basic_package_version_file(rbm-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/rbm-config.cmake ${PROJECT_BINARY_DIR}/rbm-config-version.cmake
  DESTINATION ${package_folder})

# The .deb has the programs alone, so that it needs no development packages.
set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};rbm;programs;/")
set(CPACK_PACKAGE_CONTACT "The rbm developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "A gRPC service that hosts Restricted Boltzmann Machines")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The server rbm-server, and its client rbm.")
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_STRIP_FILES ON)
include(CPack)
