# find_package(spool COMPONENTS ...) gives:
#   core    spool::core, the executors
#   plugin  spool::plugin and spool_add_plugin(NAME source...)
#   client  spool::client, which needs gRPC
# The first two need no other package, and come whether or not they are asked for.

include(CMakeFindDependencyMacro)

find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/core-targets.cmake)
set(spool_core_FOUND TRUE)

include(${CMAKE_CURRENT_LIST_DIR}/plugin-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/spool_add_plugin.cmake)
set(spool_plugin_FOUND TRUE)

if("client" IN_LIST spool_FIND_COMPONENTS AND EXISTS ${CMAKE_CURRENT_LIST_DIR}/client-targets.cmake)
  find_dependency(Protobuf)
  find_dependency(gRPC CONFIG)
  include(${CMAKE_CURRENT_LIST_DIR}/client-targets.cmake)
  set(spool_client_FOUND TRUE)
endif()

foreach(spool_component IN LISTS spool_FIND_COMPONENTS)
  if(spool_FIND_REQUIRED_${spool_component} AND NOT spool_${spool_component}_FOUND)
    set(spool_FOUND FALSE)
    string(CONCAT spool_NOT_FOUND_MESSAGE "This install has no component '${spool_component}'. "
                  "There are core, plugin, and client if it was built with SPOOL_BUILD_DAEMON.")
  endif()
endforeach()
