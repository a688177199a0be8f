# The contract's values as users write them, on the command line and in the config file.
add_library(spool_text STATIC settings.cc values.cc)
target_include_directories(spool_text PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(spool_text PUBLIC protobuf::libprotobuf PRIVATE absl::strings absl::time)
