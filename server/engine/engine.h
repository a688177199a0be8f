// Pools and the life of a task. It knows nothing of gRPC, SQL or shared objects.

#ifndef SPOOL_SERVER_ENGINE_ENGINE_H_
#define SPOOL_SERVER_ENGINE_ENGINE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "server/engine/context.h"
#include "server/engine/declared.h"
#include "server/engine/pool_registry.h"
#include "server/engine/scheduler.h"
#include "server/engine/task_directory.h"

namespace spool::server {

class Engine {
 public:
  // Brings back what is stored, as `declared` amends it, and sets it running. A new store gets a
  // pool named "default".
  static absl::StatusOr<std::unique_ptr<Engine>> Open(const EngineOptions& options,
                                                      const Declared& declared = {});

  // Stops, and waits for tasks that ignore their stop request. Every Submission and Subscription
  // must be gone by then.
  ~Engine();

  // Tasks go in through a Submission on this.
  PoolRegistry& pools() { return pools_; }
  TaskDirectory& tasks() { return tasks_; }
  Scheduler& schedules() { return schedules_; }

  // Draining is not a shutdown of the pools: it changes nothing that is stored.

  // Refuses submissions, and starts no more tasks of disk pools.
  void BeginDrain();

  // Waits for running tasks, and for all but the delayed ones of memory pools. False if the time
  // ran out.
  bool AwaitIdle(Duration timeout);

  // Interrupts what still runs, which will run again at the next start, and makes the last commit.
  // False if a task ignored its stop request.
  bool Stop();

 private:
  explicit Engine(const EngineOptions& options);

  absl::Status Restore(const Declared& declared);
  bool Idle();

  Context context_;
  PoolRegistry pools_;
  TaskDirectory tasks_;
  Scheduler schedules_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_ENGINE_H_
