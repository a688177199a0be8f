add_library(spool_plugin INTERFACE)
add_library(spool::plugin ALIAS spool_plugin)
set_target_properties(spool_plugin PROPERTIES EXPORT_NAME plugin)
target_compile_features(spool_plugin INTERFACE cxx_std_20)
target_include_directories(spool_plugin INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

include(spool_add_plugin.cmake)

install(TARGETS spool_plugin EXPORT spool_plugin)
install(DIRECTORY spool TYPE INCLUDE)
install(FILES spool_add_plugin.cmake DESTINATION ${SPOOL_PACKAGE_DIR})
