// The engine's Store, on SQLite. Memory pools use the same tables in a database that has no file,
// so request ids, listing, retention and purging are written once for both.

#ifndef SPOOL_SERVER_JOURNAL_JOURNAL_H_
#define SPOOL_SERVER_JOURNAL_JOURNAL_H_

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/store.h"

namespace spool::server {

class Journal final : public Store {
 public:
  // Creates the file, for its owner only, if there is none. Only one process may have it open.
  static absl::StatusOr<std::unique_ptr<Journal>> OpenFile(const std::filesystem::path& path);

  // Past the budget it forgets the oldest finished tasks.
  static absl::StatusOr<std::unique_ptr<Journal>> OpenMemory(size_t budget_bytes);

  ~Journal() override;

  bool durable() const override { return !path_.empty(); }
  absl::Status Transact(const std::function<void(StoreWriter&)>& write) override;
  void Tidy() override;
  absl::Status CheckSpace() override;
  absl::StatusOr<Contents> Load() override;
  absl::StatusOr<TaskCounts> ReadCounts(const std::string& pool) override;
  absl::Status ForEachUnfinished(const std::string& pool,
                                 const std::function<void(UnfinishedBatch)>& visit) override;
  absl::Status ForEachBlock(IdRange batch,
                            const std::function<void(const OutcomeBlock&)>& visit) override;
  absl::StatusOr<std::vector<BatchHeader>> FindRequest(const std::string& pool,
                                                       const std::string& request_id) override;
  absl::StatusOr<std::vector<TaskId>> ReadDependencies(TaskId id) override;
  absl::StatusOr<std::vector<TaskInfo>> Find(std::span<const TaskId> ids,
                                             size_t inline_limit) override;
  absl::StatusOr<std::vector<TaskInfo>> List(const TaskQuery& query) override;

 private:
  class Connection;

  Journal() = default;

  std::filesystem::path path_;  // Empty in memory.
  size_t budget_bytes_ = 0;
  size_t bytes_since_eviction_ = 0;

  // On disk these are three connections, so that no reader waits for a sync and no submission for a
  // long read. A database in memory can have only one.
  std::shared_ptr<Connection> writing_;
  std::shared_ptr<Connection> reading_;
  std::shared_ptr<Connection> probing_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_JOURNAL_JOURNAL_H_
