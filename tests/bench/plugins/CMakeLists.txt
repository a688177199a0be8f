spool_add_plugin(bench_fib fib.cc)

add_executable(plugin_bench main.cc)
target_include_directories(plugin_bench PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(plugin_bench PRIVATE FIB_PLUGIN="$<TARGET_FILE:bench_fib>")
target_link_libraries(plugin_bench PRIVATE spool_plugins)
add_dependencies(plugin_bench bench_fib spoold spool_cli)
