#ifndef SPOOL_SERVER_JOURNAL_SCHEMA_H_
#define SPOOL_SERVER_JOURNAL_SCHEMA_H_

#include "server/journal/sqlite.h"

namespace spool::server {

// Raised, with a migration, by any change to the tables or to what codec.h writes.
inline constexpr int kFormatVersion = 1;

// Readies the connection that writes, and creates the tables in an empty database. Throws, having
// changed nothing, if the database is not a journal that this version can read.
void OpenSchema(Database& database);

}  // namespace spool::server

#endif  // SPOOL_SERVER_JOURNAL_SCHEMA_H_
