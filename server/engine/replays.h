// Running tasks that did not succeed again. A task has one final state, so a replay is a new task.
// Its request id names the original, which makes asking twice harmless.

#ifndef SPOOL_SERVER_ENGINE_REPLAYS_H_
#define SPOOL_SERVER_ENGINE_REPLAYS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/pool_registry.h"
#include "server/engine/task.h"

namespace spool::server {

struct Replayed {
  TaskId original = 0;
  TaskId replay = 0;
};

struct ReplayFilter {
  std::string pool;
  std::vector<TaskState> states;  // Failed and timed out, if empty.
  std::string type;
  std::string error_contains;
  // Only ids between these. The upper bound keeps replays that fail at once out of later pages.
  TaskId after = 0;
  TaskId before = 0;
};

struct ReplayPage {
  std::vector<Replayed> replays;  // Not those that were made before.
  TaskId resume_after = 0;        // 0 if there are no more.
};

// These block until the replays are stored.
absl::StatusOr<Replayed> ReplayTask(PoolRegistry& pools, TaskId id);
absl::StatusOr<ReplayPage> ReplayTasks(PoolRegistry& pools, const ReplayFilter& filter);

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_REPLAYS_H_
