#include "server/journal/journal.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <system_error>
#include <type_traits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/engine/limits.h"
#include "server/journal/reader.h"
#include "server/journal/schema.h"
#include "server/journal/sqlite.h"
#include "server/journal/writer.h"

namespace spool::server {

namespace {

// Submissions stop while this much is still free, or a twentieth of a small volume, so that the
// tasks already accepted can finish and a purge can be written.
constexpr uintmax_t kSpareBytes = 256 * kMiB;
constexpr uintmax_t kSpareFraction = 20;

constexpr int kCheckpointPages = 4096;

// A journal in memory is measured each time that this fraction of its budget has been added.
constexpr size_t kEvictionFraction = 32;

}  // namespace

class Journal::Connection {
 public:
  explicit Connection(const std::string& path) : database_(path) {}

  Database& database() { return database_; }

  // Runs `body` in a transaction.
  template <typename Body>
  absl::Status Transact(const char* begin, const Body& body) {
    const std::lock_guard lock(mutex_);
    try {
      database_.Run(begin);
      body(database_);
      database_.Run("COMMIT");
      return absl::OkStatus();
    } catch (const JournalError& error) {
      database_.Abandon();
      return error.status();
    }
  }

  // What query(reader) returns, as a Status or a StatusOr.
  template <typename Query>
  auto Read(const Query& query) {
    using Result = std::invoke_result_t<Query, Reader>;
    if constexpr (std::is_void_v<Result>) {
      return Transact("BEGIN", [&](Database& database) { query(Reader(database)); });
    } else {
      absl::StatusOr<Result> result;
      const absl::Status status = Read([&](Reader reader) { result = query(reader); });
      if (!status.ok()) result = status;
      return result;
    }
  }

 private:
  std::mutex mutex_;
  Database database_;
};

Journal::~Journal() = default;

absl::StatusOr<std::unique_ptr<Journal>> Journal::OpenFile(const std::filesystem::path& path) {
  const auto cannot_open = [&](absl::StatusCode code, const std::string& cause) {
    return absl::Status(code, absl::StrCat("cannot open the journal ", path.string(), ": ", cause));
  };
  // SQLite gives the write-ahead log the permissions of this file.
  if (mknod(path.c_str(), S_IFREG | S_IRUSR | S_IWUSR, 0) != 0 && errno != EEXIST) {
    return cannot_open(absl::StatusCode::kUnavailable, std::generic_category().message(errno));
  }
  std::unique_ptr<Journal> journal(new Journal);
  journal->path_ = std::filesystem::absolute(path);
  try {
    journal->writing_ = std::make_shared<Connection>(journal->path_);
    OpenSchema(journal->writing_->database());
    journal->reading_ = std::make_shared<Connection>(journal->path_);
    journal->probing_ = std::make_shared<Connection>(journal->path_);
  } catch (const JournalError& error) {
    return cannot_open(error.status().code(), error.what());
  }
  return journal;
}

absl::StatusOr<std::unique_ptr<Journal>> Journal::OpenMemory(size_t budget_bytes) {
  std::unique_ptr<Journal> journal(new Journal);
  journal->budget_bytes_ = budget_bytes;
  try {
    journal->writing_ = std::make_shared<Connection>(":memory:");
    OpenSchema(journal->writing_->database());
  } catch (const JournalError& error) {
    return error.status();
  }
  journal->reading_ = journal->probing_ = journal->writing_;
  return journal;
}

absl::Status Journal::Transact(const std::function<void(StoreWriter&)>& write) {
  return writing_->Transact("BEGIN IMMEDIATE", [&](Database& database) {
    Writer writer(database);
    // Before the new results go in, so that even a large one lasts until its client can read it.
    if (!durable() && bytes_since_eviction_ > budget_bytes_ / kEvictionFraction) {
      writer.EvictTo(budget_bytes_);
      bytes_since_eviction_ = 0;
    }
    write(writer);
    bytes_since_eviction_ += writer.bytes_added();
  });
}

// On disk only the writing thread uses that connection.
void Journal::Tidy() {
  if (durable()) writing_->database().CheckpointAt(kCheckpointPages);
}

absl::Status Journal::CheckSpace() {
  if (!durable()) return absl::OkStatus();
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(path_, error);
  if (error) return absl::UnavailableError(error.message());
  if (space.available >= std::min(kSpareBytes, space.capacity / kSpareFraction)) {
    return absl::OkStatus();
  }
  return absl::UnavailableError(
      "its disk is nearly full: purge finished tasks, or free some space");
}

absl::StatusOr<Store::Contents> Journal::Load() {
  return reading_->Read([](Reader reader) { return reader.Load(); });
}

absl::StatusOr<TaskCounts> Journal::ReadCounts(const std::string& pool) {
  return reading_->Read([&](Reader reader) { return reader.ReadCounts(pool); });
}

absl::Status Journal::ForEachUnfinished(const std::string& pool,
                                        const std::function<void(UnfinishedBatch)>& visit) {
  return reading_->Read([&](Reader reader) { reader.ForEachUnfinished(pool, visit); });
}

absl::Status Journal::ForEachBlock(IdRange batch,
                                   const std::function<void(const OutcomeBlock&)>& visit) {
  return reading_->Read([&](Reader reader) {
    for (BlockRow& row : reader.Blocks(batch, batch, StateBits({}))) {
      visit(reader.WithPayloads(std::move(row)));
    }
  });
}

absl::StatusOr<std::vector<BatchHeader>> Journal::FindRequest(const std::string& pool,
                                                              const std::string& request_id) {
  return probing_->Read([&](Reader reader) { return reader.FindRequest(pool, request_id); });
}

absl::StatusOr<std::vector<TaskId>> Journal::ReadDependencies(TaskId id) {
  return reading_->Read([&](Reader reader) { return reader.ReadDependencies(id); });
}

absl::StatusOr<std::vector<TaskInfo>> Journal::Find(std::span<const TaskId> ids,
                                                    size_t inline_limit) {
  return reading_->Read([&](Reader reader) { return reader.Find(ids, inline_limit); });
}

absl::StatusOr<std::vector<TaskInfo>> Journal::List(const TaskQuery& query) {
  return reading_->Read([&](Reader reader) { return reader.List(query); });
}

}  // namespace spool::server
