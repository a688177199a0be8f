find_package(absl CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)

add_executable(spool_cli
  command.cc daemon_commands.cc interrupt.cc items.cc main.cc map.cc map_output.cc output.cc
  plugin_commands.cc pool_commands.cc progress.cc schedule_commands.cc submit_commands.cc task_commands.cc text.cc
  values.cc)
set_target_properties(spool_cli PROPERTIES OUTPUT_NAME spool)
target_compile_definitions(spool_cli PRIVATE SPOOL_VERSION="${PROJECT_VERSION}")
target_include_directories(spool_cli PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(spool_cli PRIVATE spool::client spool_cron spool_text CLI11::CLI11
                                        absl::cleanup absl::str_format absl::strings
                                        absl::synchronization absl::time)

install(TARGETS spool_cli)
