// Spawned tasks, and how a stop request finds them.
//
// A spawned task may outlive the submitted task that it descends from, its *root*, whose stop
// source the worker then uses for another. So it has a source of its own, and shares with the
// root's other descendants a *tree*, which remembers whether the root was stopped. Stops are rare,
// so it is they that do the searching: through what each worker is running at the time.

#ifndef SPOOL_CORE_SRC_FORK_JOIN_SPAWNED_JOB_H_
#define SPOOL_CORE_SRC_FORK_JOIN_SPAWNED_JOB_H_

#include <atomic>
#include <memory>

#include "spool/internal/fork_stack.h"
#include "spool/internal/mutex.h"
#include "spool/stop_token.h"
#include "spool/task.h"

namespace spool::internal {

class Crew;

struct TreeStop : StopSource, std::enable_shared_from_this<TreeStop> {};
using SpawnTree = std::shared_ptr<TreeStop>;

// The relay of every source under which a fork/join worker runs a task.
class SpawnParent : public StopRelay {
 public:
  // The tree for what the task behind `source` spawns.
  virtual SpawnTree TreeOf(StopSource& source) = 0;

 protected:
  ~SpawnParent() = default;
};

class SpawnedJob : public ForkJob, private StopSource {
 public:
  SpawnedJob(Task task, SpawnTree tree, const Crew& crew);

  bool BelongsTo(const Crew& crew) const { return crew_ == &crew; }

  // Each of the two owners calls this once.
  static void Release(ForkJob& job);

 private:
  friend class SpawnLedger;
  class Parent;

  static void Run(ForkJob& job);

  Task task_;
  SpawnTree tree_;  // null if there is no root
  const Crew* const crew_;
  SpawnedJob* outer_ = nullptr;  // while it runs: the one beneath it on the worker's call stack
  std::atomic<bool> released_ = false;
};

// A worker's record of its root's tree, and of the spawned tasks that it is in the middle of.
class SpawnLedger final : public SpawnParent {
 public:
  explicit SpawnLedger(Crew& crew) : crew_(crew) {}

  // For the worker.
  void Attach(StopSource& root_stop);
  void Detach();
  void EndRoot() {
    if (has_tree_.load(std::memory_order_relaxed)) ForgetTree();
  }
  void Run(SpawnedJob& job);

  // For any thread. A null `tree` means every one.
  void StopRunning(const StopSource* tree, StopReason reason);
  SpawnTree TreeOf(StopSource& source) override;
  void OnStop(StopReason reason) override;

 private:
  void ForgetTree();

  Crew& crew_;
  std::atomic<bool> has_tree_ = false;

  Mutex mutex_;
  StopSource* root_stop_ = nullptr;
  SpawnTree tree_;
  SpawnedJob* innermost_ = nullptr;
};

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_FORK_JOIN_SPAWNED_JOB_H_
