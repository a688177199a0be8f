add_subdirectory(model)

find_package(nlohmann_json REQUIRED)
spool_add_test(jdk_traces_test SANITIZED
  SOURCES jdk_traces_test.cc
  LIBRARIES spool::core nlohmann_json::nlohmann_json)
target_compile_definitions(jdk_traces_test PRIVATE
  SPOOL_JDK_TRACES="${CMAKE_CURRENT_SOURCE_DIR}/jdk_traces/traces.jsonl")
