# Installs the CMake package: find_package(spool COMPONENTS core plugin client).

include(CMakePackageConfigHelpers)

set(SPOOL_PACKAGE_DIR ${CMAKE_INSTALL_LIBDIR}/cmake/spool)

# Before 1.0 a minor version may break its users.
write_basic_package_version_file(spool-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/spool-config.cmake
              ${PROJECT_BINARY_DIR}/spool-config-version.cmake DESTINATION ${SPOOL_PACKAGE_DIR})

# Makes a component of the targets that were installed with EXPORT spool_COMPONENT.
function(spool_export component)
  install(EXPORT spool_${component} NAMESPACE spool:: FILE ${component}-targets.cmake
          DESTINATION ${SPOOL_PACKAGE_DIR})
endfunction()
