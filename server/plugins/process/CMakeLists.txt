# Where spool-supervisor and spool-worker are, from the top of an install or of the build tree.
set(helper_dir lib/spool)

# All that the supervisor needs, which is why it stays small.
add_library(spool_channel STATIC channel.cc messages.cc process_table.cc)
target_compile_definitions(spool_channel PUBLIC SPOOL_VERSION="${PROJECT_VERSION}"
                                                SPOOL_HELPER_DIR="${helper_dir}")

target_sources(spool_plugins PRIVATE output_pipe.cc run_program.cc supervised_process.cc
                                     supervision.cc worker_runner.cc)
target_link_libraries(spool_plugins PUBLIC spool_channel)

add_executable(spool-supervisor supervisor_main.cc)
target_link_libraries(spool-supervisor PRIVATE spool_channel)

add_executable(spool-worker worker_main.cc worker_link.cc)
target_link_libraries(spool-worker PRIVATE spool_host spool_plugins)
target_link_options(spool-worker PRIVATE LINKER:--as-needed)

set_target_properties(spool-supervisor spool-worker PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${helper_dir})
install(TARGETS spool-supervisor spool-worker DESTINATION ${helper_dir})
