# Each of these builds and runs a project of its own, as a user of Spool would.
foreach(way core fetch plugin c_plugin tutorial client)
  add_test(NAME Package.${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/consume.sh ${way} ${PROJECT_BINARY_DIR})
endforeach()
