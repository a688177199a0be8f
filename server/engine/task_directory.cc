#include "server/engine/task_directory.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/engine/batch.h"
#include "server/engine/refusal.h"
#include "server/status_macros.h"

namespace spool::server {

absl::StatusOr<TaskInfo> TaskDirectory::Get(TaskId id, size_t inline_limit) const {
  if (const auto batch = LiveBatchOf(id)) {
    if (auto task = batch->Find(id, inline_limit)) return *std::move(task);
  }
  return GetFinished(id, inline_limit);
}

absl::StatusOr<std::vector<TaskInfo>> TaskDirectory::List(const TaskQuery& query) const {
  const auto pool = pools_.Find(query.pool);
  if (!pool.ok()) return pool.status();

  std::vector<TaskInfo> tasks;
  if (!query.state || !IsFinal(*query.state)) {
    for (auto batch = (*pool)->BatchFrom(query.after); batch && tasks.size() < query.limit;
         batch = (*pool)->BatchFrom(batch->ids().end())) {
      batch->List(query, tasks);
    }
    if (query.state) return tasks;
  }
  // An earlier pool of this name may have left results in the other store.
  for (const Storage storage : kStorages) {
    auto finished = context_.recorder(storage).store().List(query);
    if (!finished.ok()) return finished.status();
    std::move(finished->begin(), finished->end(), std::back_inserter(tasks));
  }
  // A task that finished between the two looks is there twice, and the later look is kept.
  std::sort(tasks.begin(), tasks.end(), [](const TaskInfo& a, const TaskInfo& b) {
    return a.id != b.id ? a.id < b.id : a.state > b.state;
  });
  tasks.erase(std::unique(tasks.begin(), tasks.end(),
                          [](const TaskInfo& a, const TaskInfo& b) { return a.id == b.id; }),
              tasks.end());
  tasks.resize(std::min(tasks.size(), query.limit));
  return tasks;
}

absl::StatusOr<uint64_t> TaskDirectory::Purge(const std::string& pool,
                                              std::optional<TaskState> state) {
  if (const auto found = pools_.Find(pool); !found.ok()) return found.status();
  if (state && !IsFinal(*state)) {
    return Refuse(Reason::kInvalid, absl::StrCat("only finished tasks can be purged: cancel ",
                                                 NameOf(*state), " ones first"));
  }
  uint64_t purged = 0;
  for (const Storage storage : kStorages) {
    TaskId cursor = 0;
    SPOOL_RETURN_IF_ERROR(context_.recorder(storage).CommitInSteps(
        [&](StoreWriter& writer) { return writer.Purge(pool, state, cursor, purged); }));
  }
  return purged;
}

Subscription TaskDirectory::Wait(TaskId id, size_t inline_limit,
                                 std::function<void(absl::StatusOr<TaskInfo>)> done) {
  if (const auto batch = LiveBatchOf(id)) {
    if (Subscription watching = batch->Watch(id, inline_limit, done)) return watching;
  }
  context_.Post(
      [this, id, inline_limit, done = std::move(done)] { done(GetFinished(id, inline_limit)); });
  return nullptr;
}

bool TaskDirectory::Cancel(IdRange tasks) {
  // The last first, or stopping a running task would let the next start only to be stopped too.
  std::vector<std::shared_ptr<Batch>> batches;
  for (const auto& pool : pools_.All()) {
    for (auto batch = pool->BatchFrom(tasks.first); batch && batch->ids().first < tasks.end();
         batch = pool->BatchFrom(batch->ids().end())) {
      batches.push_back(batch);
    }
  }
  bool running = false;
  for (auto batch = batches.rbegin(); batch != batches.rend(); ++batch) {
    running |= (*batch)->Cancel(tasks);
  }
  return running;
}

void TaskDirectory::Release(IdRange tasks) {
  for (const Storage storage : kStorages) {
    context_.recorder(storage).Post([tasks](StoreWriter& writer) { writer.Release(tasks); });
  }
}

std::shared_ptr<Batch> TaskDirectory::LiveBatchOf(TaskId id) const {
  for (const auto& pool : pools_.All()) {
    auto batch = pool->BatchFrom(id);
    if (batch && batch->ids().Contains(id)) return batch;
  }
  return nullptr;
}

absl::StatusOr<std::vector<TaskInfo>> TaskDirectory::FindFinished(std::span<const TaskId> ids,
                                                                  size_t inline_limit) const {
  std::vector<TaskInfo> tasks;
  for (const Storage storage : kStorages) {
    if (tasks.size() == ids.size()) break;
    SPOOL_ASSIGN_OR_RETURN(auto found, context_.recorder(storage).store().Find(ids, inline_limit));
    std::ranges::move(found, std::back_inserter(tasks));
  }
  std::ranges::sort(tasks, {}, &TaskInfo::id);
  return tasks;
}

absl::StatusOr<std::vector<TaskId>> TaskDirectory::DependenciesOf(TaskId id) const {
  auto ids = context_.recorder(Storage::kMemory).store().ReadDependencies(id);
  if (!ids.ok() || !ids->empty()) return ids;
  return context_.recorder(Storage::kDisk).store().ReadDependencies(id);
}

absl::StatusOr<TaskInfo> TaskDirectory::GetFinished(TaskId id, size_t inline_limit) const {
  SPOOL_ASSIGN_OR_RETURN(auto tasks, FindFinished({&id, 1}, inline_limit));
  if (!tasks.empty()) return std::move(tasks.front());
  return absl::NotFoundError(absl::StrCat(
      "there is no task ", id, ": the id was never given out, or the task expired or was purged"));
}

}  // namespace spool::server
