// Where the engine keeps what it has promised. server/journal provides it.

#ifndef SPOOL_SERVER_ENGINE_STORE_H_
#define SPOOL_SERVER_ENGINE_STORE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/engine/pool_settings.h"
#include "server/engine/records.h"
#include "server/engine/schedule_info.h"
#include "server/engine/task.h"
#include "spool/executor.h"

namespace spool::server {

struct PoolRecord {
  std::string name;
  PoolSettings settings;                  // As given, so that automatic sizes follow the machine.
  PoolState state = PoolState::kRunning;  // What was asked for, so never kTerminated.
  bool paused = false;
};

// The changes of one transaction. An error abandons the transaction by an exception, which only
// Store::Transact may catch.
class StoreWriter {
 public:
  virtual ~StoreWriter() = default;

  // No task has an id at or above `limit`.
  virtual void SetIdLimit(TaskId limit) = 0;

  virtual void PutPool(const PoolRecord& pool) = 0;
  // Forgets the pool's record and its counts, but not its batches.
  virtual void ErasePool(const std::string& name) = 0;
  virtual void AddCounts(const std::string& pool, const TaskCounts& counts) = 0;

  virtual void PutSchedule(const ScheduleInfo& schedule) = 0;
  virtual void EraseSchedule(const std::string& name) = 0;

  // `finished` is when the batch's last task finished, from which its retention runs.
  virtual void AddBatch(const BatchHeader& batch, std::optional<WallTime> finished) = 0;
  virtual void FinishBatch(TaskId batch, WallTime finished) = 0;
  virtual void AddBody(const BatchHeader& batch, const BatchBody& body) = 0;
  virtual void EraseBody(TaskId batch) = 0;
  virtual void AddOutcomes(TaskId batch, const OutcomeBlock& block) = 0;
  virtual void AddAttempt(const RetriedAttempt& attempt) = 0;

  // They go when the batch is finished.
  virtual void AddMarks(TaskId batch, const Marks& marks) = 0;

  // Drops the results of those tasks that have succeeded.
  virtual void Release(IdRange tasks) = 0;

  // The next two do a bounded share of the work, so that other writes get their turn.

  // Forgets finished tasks, from batches after `cursor`, which it moves. Adds their number to
  // `purged`, and returns true if there may be more.
  virtual bool Purge(const std::string& pool, std::optional<TaskState> state, TaskId& cursor,
                     uint64_t& purged) = 0;
  // Forgets the batches that finished by then, or all. Returns true if there may be more.
  virtual bool EraseBatches(const std::string& pool, std::optional<WallTime> finished_by) = 0;

  // Gives some free space back to the system.
  virtual void Shrink() = 0;
};

// One thread at a time may call Transact, and any number may read. Reads see whole transactions.
class Store {
 public:
  struct Contents {
    TaskId id_limit = 0;  // 0 in a new store.
    std::vector<PoolRecord> pools;
    std::vector<ScheduleInfo> schedules;
  };

  struct UnfinishedBatch {
    BatchHeader header;
    BatchBody body;
    std::vector<Outcome> outcomes;
    std::vector<RetriedAttempt> retried;
    Marks marks;
  };

  virtual ~Store() = default;

  // Whether transactions outlast the process.
  virtual bool durable() const = 0;

  // All that `write` does is stored, and synced if the store is durable, or none of it.
  virtual absl::Status Transact(const std::function<void(StoreWriter&)>& write) = 0;

  // Upkeep that can wait until the last transaction has been answered. From the same thread.
  virtual void Tidy() = 0;

  // An error if so little space is left that no more tasks should be accepted.
  virtual absl::Status CheckSpace() = 0;

  virtual absl::StatusOr<Contents> Load() = 0;
  virtual absl::StatusOr<TaskCounts> ReadCounts(const std::string& pool) = 0;

  // In order of id. The visitors of these two must not read the store.
  virtual absl::Status ForEachUnfinished(const std::string& pool,
                                         const std::function<void(UnfinishedBatch)>& visit) = 0;
  virtual absl::Status ForEachBlock(IdRange batch,
                                    const std::function<void(const OutcomeBlock&)>& visit) = 0;

  // A request's batches, by their request_index. One probe of an index, which never waits for a
  // sync or behind a long read of the disk, so the thread that received the request may call it.
  virtual absl::StatusOr<std::vector<BatchHeader>> FindRequest(const std::string& pool,
                                                               const std::string& request_id) = 0;

  // What the task comes after, for as long as its batch's body is kept. Empty for an unknown task.
  virtual absl::StatusOr<std::vector<TaskId>> ReadDependencies(TaskId id) = 0;

  // These two see finished tasks only, and give them in order of id, which `ids` must be in too.
  virtual absl::StatusOr<std::vector<TaskInfo>> Find(std::span<const TaskId> ids,
                                                     size_t inline_limit) = 0;
  virtual absl::StatusOr<std::vector<TaskInfo>> List(const TaskQuery& query) = 0;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_STORE_H_
