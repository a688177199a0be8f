spool_add_test(host_test SANITIZED SOURCES credentials_test.cc memory_limit_test.cc options_test.cc
               LIBRARIES spool_credentials)
