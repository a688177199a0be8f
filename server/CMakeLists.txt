find_package(absl CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)

# The server's headers are included by their path from the top: "server/engine/pool.h".
include_directories(${PROJECT_SOURCE_DIR})

add_subdirectory(engine)
add_subdirectory(journal)
add_subdirectory(plugins)
add_subdirectory(host)
add_subdirectory(metrics)
add_subdirectory(rpc)

add_executable(spoold daemon.cc main.cc)
target_link_libraries(spoold PRIVATE spool_host spool_journal spool_listeners spool_metrics spool_rpc
                                     absl::synchronization)
add_dependencies(spoold spool-supervisor spool-worker)
install(TARGETS spoold)
