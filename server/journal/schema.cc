#include "server/journal/schema.h"

#include "absl/strings/str_cat.h"

namespace spool::server {

namespace {

constexpr int kApplicationId = 0x53504f4c;  // "SPOL"

// Times and durations are in microseconds, and enums have the engine's numbers.
constexpr char kTables[] = R"sql(
CREATE TABLE id_limit (value INTEGER NOT NULL);
INSERT INTO id_limit VALUES (0);

CREATE TABLE pools (name TEXT PRIMARY KEY, state INTEGER NOT NULL, paused INTEGER NOT NULL)
  WITHOUT ROWID;

-- A row for each setting that was given.
CREATE TABLE pool_settings (pool TEXT, name TEXT, value NUMERIC NOT NULL, PRIMARY KEY (pool, name))
  WITHOUT ROWID;

-- Tasks that reached each final state, and under state 0 those accepted.
CREATE TABLE counts (pool TEXT, state INTEGER, tasks INTEGER NOT NULL, PRIMARY KEY (pool, state))
  WITHOUT ROWID;

CREATE TABLE schedules (
  name TEXT PRIMARY KEY, pool TEXT NOT NULL, type TEXT NOT NULL, input BLOB NOT NULL,
  repeat INTEGER NOT NULL, period INTEGER NOT NULL, initial_delay INTEGER NOT NULL,
  cron TEXT NOT NULL, time_zone TEXT NOT NULL, timeout INTEGER, retries INTEGER, backoff INTEGER,
  priority INTEGER NOT NULL, key TEXT NOT NULL, no_result INTEGER NOT NULL, next_run INTEGER,
  runs INTEGER NOT NULL, missed INTEGER NOT NULL, last_task_id INTEGER NOT NULL, last_state INTEGER,
  declared INTEGER NOT NULL);

-- `finished` is NULL until every task has an outcome.
CREATE TABLE batches (
  first_id INTEGER PRIMARY KEY, count INTEGER NOT NULL, pool TEXT NOT NULL, type TEXT NOT NULL,
  submitted INTEGER NOT NULL, request_id TEXT NOT NULL, request_index INTEGER NOT NULL,
  digest INTEGER NOT NULL, due INTEGER, start_by INTEGER, timeout INTEGER NOT NULL,
  backoff INTEGER NOT NULL, retries INTEGER NOT NULL, priority INTEGER NOT NULL,
  has_keys INTEGER NOT NULL, has_dependencies INTEGER NOT NULL, after_any_outcome INTEGER NOT NULL,
  append_results INTEGER NOT NULL, no_result INTEGER NOT NULL, finished INTEGER);
CREATE INDEX batches_by_pool ON batches (pool);
CREATE INDEX batches_by_finish ON batches (pool, finished);
CREATE INDEX batches_by_request ON batches (pool, request_id) WHERE request_id != '';

-- A batch's body, by its first id: its inputs and, if it has them, its keys and dependencies. The
-- rows go once all its tasks have succeeded.
CREATE TABLE inputs (
  id INTEGER PRIMARY KEY, sizes BLOB NOT NULL, checksum INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE keys (
  id INTEGER PRIMARY KEY, sizes BLOB NOT NULL, checksum INTEGER NOT NULL, data BLOB NOT NULL);
CREATE TABLE dependencies (id INTEGER PRIMARY KEY, tasks BLOB NOT NULL);

-- Running tasks of an unfinished batch that have met their deadline to start, or were asked to stop.
CREATE TABLE marks (batch INTEGER NOT NULL, started BLOB NOT NULL, stopped BLOB NOT NULL);
CREATE INDEX marks_by_batch ON marks (batch);

-- Attempts that were to be followed by another.
CREATE TABLE attempts (
  task INTEGER, number INTEGER, state INTEGER NOT NULL, error TEXT NOT NULL,
  started INTEGER NOT NULL, finished INTEGER NOT NULL, retry_at INTEGER NOT NULL,
  PRIMARY KEY (task, number)) WITHOUT ROWID;

-- A block of outcomes, by its lowest task id, so that a batch's blocks lie within the batch's ids.
-- `states` has a bit for each state that is in it.
CREATE TABLE outcomes (
  id INTEGER PRIMARY KEY, batch INTEGER NOT NULL, last_id INTEGER NOT NULL,
  states INTEGER NOT NULL, plugin_version TEXT NOT NULL, records BLOB NOT NULL);

-- A block's results and errors, by its id. With no row here, all of them have been released.
CREATE TABLE payloads (id INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, data BLOB NOT NULL);
)sql";

// The first two apply only to a database with no tables yet.
constexpr char kLayout[] = R"sql(
PRAGMA page_size = 4096;
PRAGMA auto_vacuum = INCREMENTAL;
)sql";

// Debian's SQLite would otherwise overwrite every released result with zeros.
constexpr char kWriting[] = R"sql(
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = OFF;
PRAGMA temp_store = MEMORY;
PRAGMA cache_size = -16384;
PRAGMA journal_size_limit = 67108864;
)sql";

}  // namespace

void OpenSchema(Database& database) {
  const bool empty = database.Number("SELECT count(*) FROM sqlite_schema") == 0;
  if (!empty && database.Number("PRAGMA application_id") != kApplicationId) {
    throw JournalError(absl::StatusCode::kFailedPrecondition,
                       "it is not a Spool journal: move it, or choose another data directory");
  }
  if (const int64_t version = database.Number("PRAGMA user_version"); version > kFormatVersion) {
    throw JournalError(
        absl::StatusCode::kFailedPrecondition,
        absl::StrCat("it has format version ", version, " and this spoold reads up to ",
                     kFormatVersion, ": run the newer spoold that wrote it"));
  }
  if (empty) database.Script(kLayout);
  database.Script(kWriting);
  if (empty) {
    database.Script(absl::StrCat("BEGIN;", kTables, "PRAGMA application_id = ", kApplicationId,
                                 "; PRAGMA user_version = ", kFormatVersion, "; COMMIT;"));
  }
}

}  // namespace spool::server
