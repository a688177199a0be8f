spool_add_test(cron_test SANITIZED SOURCES cron_test.cc LIBRARIES spool_cron)
