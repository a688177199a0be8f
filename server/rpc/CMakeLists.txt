add_subdirectory(listeners)

add_library(
  spool_rpc STATIC
  calls.cc
  declared_messages.cc
  messages.cc
  outbox.cc
  output_reader.cc
  plugin_service.cc
  pool_messages.cc
  pool_service.cc
  schedule_messages.cc
  schedule_service.cc
  services.cc
  task_service.cc
  task_stream.cc
  task_watch.cc
  unary_submissions.cc)
target_link_libraries(spool_rpc PUBLIC spool_engine spool_plugins PRIVATE spool::proto spool_text)
