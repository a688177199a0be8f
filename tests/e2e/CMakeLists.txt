# Debian's Python packages are seen by its own interpreter only.
find_program(SPOOL_PYTHON python3 HINTS /usr/bin REQUIRED)

file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(suite IN LISTS suites)
  cmake_path(GET suite STEM name)
  add_test(NAME e2e.${name} COMMAND ${SPOOL_PYTHON} -B -m pytest -q -p no:cacheprovider ${suite})
  set_tests_properties(e2e.${name} PROPERTIES
    ENVIRONMENT SPOOL_BIN_DIR=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endforeach()

spool_add_test(client_test SOURCES client_test.cc LIBRARIES spool::client)
target_compile_definitions(client_test PRIVATE SPOOLD_PATH="$<TARGET_FILE:spoold>")
add_dependencies(client_test spoold)

spool_add_plugin(mishaps mishaps.cc)
set_target_properties(mishaps PROPERTIES LIBRARY_OUTPUT_DIRECTORY mishaps)

spool_add_plugin(obstacles obstacles.cc)
set_target_properties(obstacles PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/obstacles)
