// The journal's changes, within a transaction that someone else has begun.

#ifndef SPOOL_SERVER_JOURNAL_WRITER_H_
#define SPOOL_SERVER_JOURNAL_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "server/engine/store.h"
#include "server/journal/reader.h"
#include "server/journal/sqlite.h"

namespace spool::server {

class Writer final : public StoreWriter {
 public:
  explicit Writer(Database& database) : database_(database), reader_(database) {}

  void SetIdLimit(TaskId limit) override;
  void PutPool(const PoolRecord& pool) override;
  void ErasePool(const std::string& name) override;
  void AddCounts(const std::string& pool, const TaskCounts& counts) override;
  void PutSchedule(const ScheduleInfo& schedule) override;
  void EraseSchedule(const std::string& name) override;
  void AddBatch(const BatchHeader& batch, std::optional<WallTime> finished) override;
  void FinishBatch(TaskId batch, WallTime finished) override;
  void AddBody(const BatchHeader& batch, const BatchBody& body) override;
  void EraseBody(TaskId batch) override;
  void AddOutcomes(TaskId batch, const OutcomeBlock& block) override;
  void AddAttempt(const RetriedAttempt& attempt) override;
  void AddMarks(TaskId batch, const Marks& marks) override;
  void Release(IdRange tasks) override;
  bool Purge(const std::string& pool, std::optional<TaskState> state, TaskId& cursor,
             uint64_t& purged) override;
  bool EraseBatches(const std::string& pool, std::optional<WallTime> finished_by) override;
  void Shrink() override;

  // Forgets the oldest finished batches, of any pool, until the database is within `bytes`.
  void EvictTo(size_t bytes);

  // Roughly how much this writer has added.
  size_t bytes_added() const { return bytes_added_; }

 private:
  uint64_t PurgeBatch(IdRange batch, std::optional<TaskState> state);
  void EraseBatch(IdRange batch);

  // Writes a block again, after `edit` has had the chance to release each payload.
  void Rewrite(TaskId batch, BlockRow row, const std::function<void(Outcome&)>& edit);

  Database& database_;
  Reader reader_;
  size_t bytes_added_ = 0;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_JOURNAL_WRITER_H_
