// The journal's queries. Each needs a transaction around it, and throws JournalError.

#ifndef SPOOL_SERVER_JOURNAL_READER_H_
#define SPOOL_SERVER_JOURNAL_READER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "server/engine/store.h"
#include "server/journal/sqlite.h"

namespace spool::server {

// For the `states` column: the bit of one state, or those of all.
constexpr uint64_t StateBits(std::optional<TaskState> state) {
  return state ? uint64_t{1} << static_cast<int>(*state) : ~uint64_t{0};
}

// A block of outcomes whose payloads have not been read.
struct BlockRow {
  TaskId id = 0;
  OutcomeBlock block;
};

class Reader {
 public:
  explicit Reader(Database& database) : database_(database) {}

  // As in Store.
  Store::Contents Load();
  TaskCounts ReadCounts(const std::string& pool);
  void ForEachUnfinished(const std::string& pool,
                         const std::function<void(Store::UnfinishedBatch)>& visit);
  std::vector<BatchHeader> FindRequest(const std::string& pool, const std::string& request_id);
  std::vector<TaskId> ReadDependencies(TaskId id);
  std::vector<TaskInfo> Find(std::span<const TaskId> ids, size_t inline_limit);
  std::vector<TaskInfo> List(const TaskQuery& query);

  // The blocks of a batch that may hold any of `tasks` in one of `states`.
  std::vector<BlockRow> Blocks(IdRange batch, IdRange tasks, uint64_t states);
  BlockRow Block(TaskId id);
  OutcomeBlock WithPayloads(BlockRow row);

 private:
  // The stored batch that holds `id`.
  std::optional<BatchHeader> BatchOf(TaskId id);

  // Appends the batch's tasks that match, in order, up to the query's limit: those within `ids`,
  // and if `only` is not empty, in that too.
  void ListBatch(const BatchHeader& batch, IdRange ids, std::span<const TaskId> only,
                 const TaskQuery& query, std::vector<TaskInfo>& tasks);
  void AddDetails(const BatchHeader& batch, std::span<TaskInfo> tasks, size_t inline_limit);
  std::vector<RetriedAttempt> Attempts(IdRange tasks);
  Marks ReadMarks(const BatchHeader& batch);
  std::vector<uint32_t> InputEnds(const BatchHeader& batch);
  Inputs ReadInputs(const BatchHeader& batch);
  Inputs ReadKeys(const BatchHeader& batch);
  std::vector<TaskId> ReadDependencies(const BatchHeader& batch);

  Database& database_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_JOURNAL_READER_H_
