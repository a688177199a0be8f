spool_add_test(fork_join_test SANITIZED
  SOURCES fork_test.cc pool_test.cc spawn_test.cc stress_test.cc waiting_test.cc
  LIBRARIES spool::core)
