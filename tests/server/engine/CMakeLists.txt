find_package(spdlog CONFIG REQUIRED)

spool_add_test(
  engine_test SANITIZED
  SOURCES admission_test.cc controls_test.cc fixture.cc journal_test.cc model_test.cc
          ordering_test.cc pools_test.cc recovery_test.cc schedules_test.cc tasks_test.cc
  LIBRARIES spool_engine spool_journal spdlog::spdlog)
