find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)

add_library(
  spool_engine STATIC
  batch.cc
  batch_answers.cc
  context.cc
  engine.cc
  id_allocator.cc
  janitor.cc
  ledger.cc
  pool.cc
  pool_executor.cc
  pool_registry.cc
  pool_settings.cc
  quota.cc
  recorder.cc
  records.cc
  refusal.cc
  replay.cc
  scheduler.cc
  submission.cc
  task_directory.cc)
target_link_libraries(
  spool_engine
  PUBLIC spool::core absl::flat_hash_map absl::statusor absl::strings
  PRIVATE spdlog::spdlog PkgConfig::xxhash)
