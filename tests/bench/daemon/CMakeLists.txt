find_package(absl CONFIG REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)

add_executable(daemon_bench controls.cc main.cc redis_queue.cc spool_queue.cc)
target_include_directories(daemon_bench PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(daemon_bench PRIVATE spool::client absl::synchronization PkgConfig::hiredis)
