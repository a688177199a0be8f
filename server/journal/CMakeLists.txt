find_package(SQLite3 REQUIRED)

add_library(spool_journal STATIC codec.cc journal.cc reader.cc schema.cc sqlite.cc writer.cc)
target_link_libraries(
  spool_journal
  PUBLIC spool_engine
  PRIVATE SQLite::SQLite3 PkgConfig::xxhash)
