// Tasks by id and by pool, wherever they are: unfinished ones in their pools' live batches, and
// finished ones in the stores. A task only moves from the first to the second, so every lookup
// goes in that order.

#ifndef SPOOL_SERVER_ENGINE_TASK_DIRECTORY_H_
#define SPOOL_SERVER_ENGINE_TASK_DIRECTORY_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/context.h"
#include "server/engine/observer.h"
#include "server/engine/pool_registry.h"
#include "server/engine/task.h"

namespace spool::server {

class TaskDirectory {
 public:
  explicit TaskDirectory(PoolRegistry& pools) : pools_(pools), context_(pools.context()) {}

  // These may wait for the disk. Inputs and results over the limit are left out.
  absl::StatusOr<TaskInfo> Get(TaskId id, size_t inline_limit) const;
  absl::StatusOr<std::vector<TaskInfo>> List(const TaskQuery& query) const;
  // Those of `ids` that are stored as finished. Both are in order of id.
  absl::StatusOr<std::vector<TaskInfo>> FindFinished(std::span<const TaskId> ids,
                                                     size_t inline_limit) const;
  // Of a task that has finished without succeeding.
  absl::StatusOr<std::vector<TaskId>> DependenciesOf(TaskId id) const;
  absl::StatusOr<uint64_t> Purge(const std::string& pool, std::optional<TaskState> state);

  // Calls `done` once, from another thread, when the task's outcome is stored.
  Subscription Wait(TaskId id, size_t inline_limit,
                    std::function<void(absl::StatusOr<TaskInfo>)> done);

  // Returns whether any of the tasks was running, and so has only been asked to stop. That request
  // outlasts a restart once the disk has been flushed.
  bool Cancel(IdRange tasks);

  // Takes effect with the next commit, within a second.
  void Release(IdRange tasks);

  // Null if there is none.
  std::shared_ptr<Batch> LiveBatchOf(TaskId id) const;

 private:
  absl::StatusOr<TaskInfo> GetFinished(TaskId id, size_t inline_limit) const;

  PoolRegistry& pools_;
  Context& context_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_TASK_DIRECTORY_H_
