find_package(spdlog CONFIG REQUIRED)

# Builds a plugin for the tests to load, as fixtures/NAME.so.
function(spool_add_fixture name source)
  spool_add_plugin(fixture_${name} fixtures/${source})
  set_target_properties(fixture_${name} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY fixtures)
  add_dependencies(plugins_test fixture_${name})
endfunction()

spool_add_test(plugins_test SANITIZED
               SOURCES bundled_test.cc catalog_test.cc channel_test.cc host_test.cc
               LIBRARIES spool_plugins spdlog::spdlog)
target_compile_definitions(plugins_test PRIVATE FIXTURE_DIR="${CMAKE_CURRENT_BINARY_DIR}/fixtures")

spool_add_fixture(probe probe.cc)
spool_add_fixture(plain plain.c)
spool_add_fixture(faulty faulty.cc)
spool_add_fixture(throwing_setup throwing_setup.cc)
spool_add_fixture(no_entry library.c)
spool_add_fixture(dependent dependent.cc)

add_library(fixture_library SHARED fixtures/library.c)
set_target_properties(fixture_library PROPERTIES LIBRARY_OUTPUT_DIRECTORY fixtures)
target_link_libraries(fixture_dependent PRIVATE fixture_library)
set_target_properties(fixture_dependent PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                                                   INSTALL_RPATH $ORIGIN/lib)
