find_package(GTest REQUIRED)
include(GoogleTest)

# What the sanitizer presets build: the tests that link no gRPC, which gives false reports.
add_custom_target(sanitized_tests)

# spool_add_test(NAME [SANITIZED] SOURCES file... LIBRARIES target...)
function(spool_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SANITIZED" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  if(arg_SANITIZED)
    add_dependencies(sanitized_tests ${name})
    set(labels PROPERTIES LABELS sanitized)
  endif()
  gtest_discover_tests(${name} DISCOVERY_TIMEOUT 60 ${labels})
endfunction()

add_subdirectory(core)
if(SPOOL_BUILD_DAEMON)
  add_subdirectory(server)
  add_subdirectory(e2e)
endif()
