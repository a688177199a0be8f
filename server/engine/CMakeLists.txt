find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)

add_library(
  spool_engine STATIC
  batch.cc
  batch_answers.cc
  batch_running.cc
  batch_waiting.cc
  change_feed.cc
  context.cc
  declared.cc
  dependencies.cc
  engine.cc
  id_allocator.cc
  janitor.cc
  key_lines.cc
  ledger.cc
  pool.cc
  pool_executor.cc
  pool_registry.cc
  pool_settings.cc
  quota.cc
  rate_limiter.cc
  recorder.cc
  records.cc
  recurrence.cc
  refusal.cc
  repeat.cc
  replays.cc
  scheduler.cc
  submission.cc
  submit_spec.cc
  task_directory.cc)
target_link_libraries(
  spool_engine
  PUBLIC spool::core spool_cron absl::flat_hash_map absl::flat_hash_set absl::statusor absl::strings
  PRIVATE absl::time spdlog::spdlog PkgConfig::xxhash)
