add_subdirectory(fork_join)
add_subdirectory(model)

spool_add_test(core_test SANITIZED
  SOURCES
    admission_test.cc
    continuation_test.cc
    cpu_count_test.cc
    future_test.cc
    life_cycle_test.cc
    scheduled_test.cc
    stress_test.cc
    task_test.cc
    threads_test.cc
    timer_queue_test.cc
  LIBRARIES spool::core)
target_precompile_headers(core_test PRIVATE <gmock/gmock.h>)

find_package(nlohmann_json REQUIRED)
spool_add_test(jdk_traces_test SANITIZED
  SOURCES jdk_traces_test.cc
  LIBRARIES spool::core nlohmann_json::nlohmann_json)
target_compile_definitions(jdk_traces_test PRIVATE
  SPOOL_JDK_TRACES="${CMAKE_CURRENT_SOURCE_DIR}/jdk_traces/traces.jsonl")

include(doc_examples.cmake)
