# Where the bundled plugins are, from the top of an install or of the build tree.
set(SPOOL_BUNDLED_PLUGIN_DIR lib/spool/plugins)

add_library(spool_plugins STATIC host.cc plugin_catalog.cc plugin_loader.cc shared_object.cc
                                 elf_file.cc plugin_text.cc image_file.cc plugin_trial.cc
                                 plugin_versions.cc plugin_check.cc crash_guard.cc task_note.cc)
target_link_libraries(spool_plugins PUBLIC spool::core absl::statusor absl::strings
                      PRIVATE spool::plugin absl::cleanup absl::time spdlog::spdlog PkgConfig::xxhash
                              ${CMAKE_DL_LIBS})
set_source_files_properties(plugin_catalog.cc PROPERTIES COMPILE_DEFINITIONS
                            SPOOL_BUNDLED_PLUGIN_DIR="${SPOOL_BUNDLED_PLUGIN_DIR}")

add_subdirectory(bundled)
add_subdirectory(process)
