# The cron syntax is part of the contract: the daemon runs by it, and the CLI previews it.
add_library(spool_cron STATIC cron.cc fields.cc)
target_include_directories(spool_cron PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(spool_cron PUBLIC absl::statusor absl::time PRIVATE absl::strings)
