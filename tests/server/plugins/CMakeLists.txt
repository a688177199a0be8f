find_package(spdlog CONFIG REQUIRED)

# Builds a plugin for the tests to load, as fixtures/NAME.so.
function(spool_add_fixture name source)
  spool_add_plugin(fixture_${name} fixtures/${source})
  set_target_properties(fixture_${name} PROPERTIES OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY fixtures)
  add_dependencies(plugins_test fixture_${name})
endfunction()

spool_add_test(plugins_test SANITIZED
               SOURCES bundled_test.cc catalog_test.cc channel_test.cc crash_guard_test.cc host_test.cc
                       reload_test.cc
               LIBRARIES spool_plugins spdlog::spdlog)
target_compile_definitions(plugins_test PRIVATE FIXTURE_DIR="${CMAKE_CURRENT_BINARY_DIR}/fixtures"
                                                TRIAL_PROGRAM="$<TARGET_FILE:plugin_trial>")

add_executable(plugin_trial trial_main.cc)
target_include_directories(plugin_trial PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(plugin_trial PRIVATE spool_plugins)
add_dependencies(plugins_test plugin_trial)

spool_add_fixture(probe probe.cc)
spool_add_fixture(plain plain.c)
spool_add_fixture(faulty faulty.cc)
spool_add_fixture(throwing_setup throwing_setup.cc)
spool_add_fixture(no_entry library.c)
spool_add_fixture(dependent dependent.cc)
spool_add_fixture(deadly deadly.cc)
spool_add_fixture(jealous jealous.cc)

target_include_directories(fixture_plain BEFORE PRIVATE fixtures/abi_v1)

foreach(name a b)
  spool_add_fixture(configured_${name} configured.cc)
  target_compile_definitions(fixture_configured_${name} PRIVATE NAME="${name}")
endforeach()

# As a bare `g++ -shared` would build them.
foreach(version 1 2)
  spool_add_fixture(versioned_${version} versioned.cc)
  set_target_properties(fixture_versioned_${version} PROPERTIES CXX_VISIBILITY_PRESET default
                        VISIBILITY_INLINES_HIDDEN OFF COMPILE_DEFINITIONS VERSION="${version}")
  get_target_property(options fixture_versioned_${version} COMPILE_OPTIONS)
  list(FILTER options EXCLUDE REGEX gnu-unique)
  set_target_properties(fixture_versioned_${version} PROPERTIES COMPILE_OPTIONS "${options}")
endforeach()

add_library(fixture_library SHARED fixtures/library.c)
set_target_properties(fixture_library PROPERTIES LIBRARY_OUTPUT_DIRECTORY fixtures)
target_link_libraries(fixture_dependent PRIVATE fixture_library)
set_target_properties(fixture_dependent PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                                                   INSTALL_RPATH $ORIGIN/lib)
