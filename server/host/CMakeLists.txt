find_package(CLI11 CONFIG REQUIRED)
find_package(tomlplusplus CONFIG REQUIRED)

add_library(spool_host STATIC address.cc config_file.cc data_directory.cc files.cc logging.cc
                              init.cc memory_limit.cc options.cc process.cc settings.cc sockets.cc)
target_compile_definitions(spool_host PUBLIC SPOOL_VERSION="${PROJECT_VERSION}")
target_link_libraries(spool_host PUBLIC spool::core absl::statusor spdlog::spdlog
                      PRIVATE absl::cleanup absl::strings absl::time CLI11::CLI11
                              tomlplusplus::tomlplusplus)
