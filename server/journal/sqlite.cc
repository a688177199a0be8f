#include "server/journal/sqlite.h"

#include <sqlite3.h>

#include <utility>

namespace spool::server {

namespace {

// Only a checkpoint or a process of the operator's can make a connection wait.
constexpr int kBusyMilliseconds = 5'000;

JournalError LastError(sqlite3* connection) {
  const int code = sqlite3_errcode(connection);
  const bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
  return {damaged ? absl::StatusCode::kDataLoss : absl::StatusCode::kUnavailable,
          sqlite3_errmsg(connection)};
}

void Check(int result, sqlite3* connection) {
  if (result != SQLITE_OK) throw LastError(connection);
}

// SQLite binds a null pointer as NULL, whatever the length.
const char* NotNull(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

}  // namespace

void Rows::Reset::operator()(sqlite3_stmt* statement) const {
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
}

bool Rows::Next() {
  const int result = sqlite3_step(statement_.get());
  if (result != SQLITE_ROW && result != SQLITE_DONE) {
    throw LastError(sqlite3_db_handle(statement_.get()));
  }
  return result == SQLITE_ROW;
}

void Rows::BindBlob(int place, std::string_view bytes) {
  Check(sqlite3_bind_blob64(statement_.get(), place, NotNull(bytes), bytes.size(), SQLITE_STATIC),
        sqlite3_db_handle(statement_.get()));
}

void Rows::BindText(int place, std::string_view text) {
  Check(sqlite3_bind_text64(statement_.get(), place, NotNull(text), text.size(), SQLITE_STATIC,
                            SQLITE_UTF8),
        sqlite3_db_handle(statement_.get()));
}

void Rows::BindInteger(int place, int64_t value) {
  Check(sqlite3_bind_int64(statement_.get(), place, value), sqlite3_db_handle(statement_.get()));
}

void Rows::BindReal(int place, double value) {
  Check(sqlite3_bind_double(statement_.get(), place, value), sqlite3_db_handle(statement_.get()));
}

double Rows::Real(int column) const { return sqlite3_column_double(statement_.get(), column); }

bool Rows::IsNull(int column) const {
  return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL;
}

int64_t Rows::Integer(int column) const { return sqlite3_column_int64(statement_.get(), column); }

std::string_view Rows::Bytes(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

Database::Database(const std::string& path) {
  const int result = sqlite3_open_v2(path.c_str(), &connection_,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  if (result != SQLITE_OK) {
    sqlite3_close(connection_);
    throw JournalError(absl::StatusCode::kUnavailable, sqlite3_errstr(result));
  }
  sqlite3_busy_timeout(connection_, kBusyMilliseconds);
  // This takes the place of SQLite's own hook, which checkpoints.
  const auto note_size = [](void* log_pages, sqlite3*, const char*, int pages) {
    *static_cast<int*>(log_pages) = pages;
    return SQLITE_OK;
  };
  sqlite3_wal_hook(connection_, note_size, &log_pages_);
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

void Database::Script(const std::string& sql) {
  Check(sqlite3_exec(connection_, sql.c_str(), nullptr, nullptr, nullptr), connection_);
}

void Database::CheckpointAt(int pages) noexcept {
  if (std::exchange(log_pages_, 0) >= pages) sqlite3_wal_checkpoint(connection_, nullptr);
}

void Database::Abandon() noexcept {
  if (sqlite3_get_autocommit(connection_) == 0) {
    sqlite3_exec(connection_, "ROLLBACK", nullptr, nullptr, nullptr);
  }
}

sqlite3_stmt* Database::Prepare(const char* sql) {
  sqlite3_stmt*& statement = statements_[sql];
  if (statement == nullptr) {
    Check(sqlite3_prepare_v3(connection_, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, nullptr),
          connection_);
  }
  return statement;
}

}  // namespace spool::server
