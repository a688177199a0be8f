// SQLite with RAII, typed values, and exceptions for errors.

#ifndef SPOOL_SERVER_JOURNAL_SQLITE_H_
#define SPOOL_SERVER_JOURNAL_SQLITE_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"

struct sqlite3;
struct sqlite3_stmt;

namespace spool::server {

// Never leaves server/journal: Journal turns it into a status.
class JournalError : public std::runtime_error {
 public:
  JournalError(absl::StatusCode code, const std::string& message)
      : std::runtime_error(message), code_(code) {}

  absl::Status status() const { return {code_, what()}; }

 private:
  absl::StatusCode code_;
};

// Bytes to bind as a BLOB; a string is bound as TEXT.
struct Blob {
  std::string_view bytes;
};

// Integers, enums, durations and times are all stored as INTEGER.
template <typename T>
int64_t ToInteger(T value) {
  if constexpr (requires { value.time_since_epoch(); }) {
    return ToInteger(value.time_since_epoch());
  } else if constexpr (requires { value.count(); }) {
    return value.count();
  } else {
    return static_cast<int64_t>(value);
  }
}

template <typename T>
T FromInteger(int64_t value) {
  if constexpr (requires { typename T::clock; }) {
    return T(typename T::duration(value));
  } else {
    return static_cast<T>(value);
  }
}

// A statement being run. What was bound to it must live as long.
class Rows {
 public:
  explicit Rows(sqlite3_stmt* statement) : statement_(statement) {}

  // Moves to the next row, or the first.
  bool Next();

  // A string_view lasts until the next row.
  template <typename T>
  T Get(int column) const {
    if constexpr (std::is_same_v<T, std::string_view> || std::is_same_v<T, std::string>) {
      return T(Bytes(column));
    } else if constexpr (requires { T(std::nullopt); }) {
      return IsNull(column) ? T() : Get<typename T::value_type>(column);
    } else if constexpr (std::is_floating_point_v<T>) {
      return Real(column);
    } else {
      return FromInteger<T>(Integer(column));
    }
  }

  // Fills in `values` from the first columns.
  template <typename... T>
  void Into(T&... values) const {
    int column = 0;
    ((values = Get<T>(column++)), ...);
  }

 private:
  friend class Database;

  struct Reset {
    void operator()(sqlite3_stmt* statement) const;
  };

  template <typename T>
  void Bind(int place, const T& value) {
    if constexpr (std::is_same_v<T, Blob>) {
      BindBlob(place, value.bytes);
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      BindText(place, value);
    } else if constexpr (requires { value.has_value(); }) {
      if (value) Bind(place, *value);  // What is left unbound is NULL.
    } else if constexpr (std::is_floating_point_v<T>) {
      BindReal(place, value);
    } else {
      BindInteger(place, ToInteger(value));
    }
  }

  void BindBlob(int place, std::string_view bytes);
  void BindText(int place, std::string_view text);
  void BindInteger(int place, int64_t value);
  void BindReal(int place, double value);
  bool IsNull(int column) const;
  double Real(int column) const;
  int64_t Integer(int column) const;
  std::string_view Bytes(int column) const;

  std::unique_ptr<sqlite3_stmt, Reset> statement_;
};

// One connection, for one thread at a time.
class Database {
 public:
  explicit Database(const std::string& path);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  // Any number of statements, with no parameters.
  void Script(const std::string& sql);

  // `sql` is a literal: it is prepared once, and known by its address after that.
  template <typename... T>
  Rows Query(const char* sql, const T&... parameters) {
    Rows rows(Prepare(sql));
    [[maybe_unused]] int place = 0;
    (rows.Bind(++place, parameters), ...);
    return rows;
  }

  template <typename... T>
  void Run(const char* sql, const T&... parameters) {
    for (Rows rows = Query(sql, parameters...); rows.Next();) {
    }
  }

  // The first column of the first row, or 0 if there is none.
  template <typename... T>
  int64_t Number(const char* sql, const T&... parameters) {
    Rows rows = Query(sql, parameters...);
    return rows.Next() ? rows.Get<int64_t>(0) : 0;
  }

  // Copies the write-ahead log into the database, if this connection's last commit left it at
  // `pages` or more. Nothing else does, so that no commit waits for that. A failure loses nothing.
  void CheckpointAt(int pages) noexcept;

  // Rolls the open transaction back, if an error has not already.
  void Abandon() noexcept;

 private:
  sqlite3_stmt* Prepare(const char* sql);

  sqlite3* connection_ = nullptr;
  int log_pages_ = 0;
  absl::flat_hash_map<const void*, sqlite3_stmt*> statements_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_JOURNAL_SQLITE_H_
