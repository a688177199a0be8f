find_package(absl CONFIG REQUIRED)

add_library(spool_client STATIC
  admin.cc batch.cc channel.cc client.cc endpoint.cc event_loop.cc ledger.cc outbox.cc
  pool_stream.cc status.cc task_future.cc task_options.cc)
add_library(spool::client ALIAS spool_client)
set_target_properties(spool_client PROPERTIES EXPORT_NAME client POSITION_INDEPENDENT_CODE ON)
target_compile_features(spool_client PUBLIC cxx_std_20)
target_include_directories(spool_client
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(spool_client PUBLIC spool_proto absl::status absl::statusor
                                   PRIVATE absl::cord absl::strings)

install(TARGETS spool_client EXPORT spool_client)
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
