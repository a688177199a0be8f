// A thread of a fork/join pool, as Fork, Spawn and futures see it.

#ifndef SPOOL_CORE_SRC_FORK_JOIN_FORK_WORKER_H_
#define SPOOL_CORE_SRC_FORK_JOIN_FORK_WORKER_H_

#include <cstdint>

#include "core/src/fork_join/spawned_job.h"
#include "core/src/fork_join/thief.h"
#include "spool/internal/future_state.h"

namespace spool::internal {

class Crew;

class ForkWorker final : private WaitHelper {
 public:
  ForkWorker(Crew& crew, bool may_hide);

  // Null unless the calling thread is a worker.
  static ForkWorker* Current() { return current_; }

  // Make the calling thread this worker, and end that.
  void Attach(StopSource& stop);
  void Detach();

  Crew& crew() const { return crew_; }
  Thief& thief() { return thief_; }
  const Thief& thief() const { return thief_; }
  SpawnLedger& spawns() { return spawns_; }

  // Whether the call stack has too little room left for another level of a tree.
  bool StackIsLow() const;
  [[noreturn]] static void ThrowTooDeep();

  // The two ends of a ManagedBlock, which may nest.
  void BeginBlocking();
  void EndBlocking();

 private:
  void HelpUntilDone(FutureCore& future, TimePoint deadline) override;

  static inline constinit thread_local ForkWorker* current_ = nullptr;

  Thief thief_;
  Crew& crew_;
  SpawnLedger spawns_;
  uintptr_t stack_end_ = 0;
  uintptr_t stack_limit_ = 0;  // what lies between the two is for leaves, and for unwinding
  int blocking_depth_ = 0;
  bool has_spare_ = false;
};

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_FORK_JOIN_FORK_WORKER_H_
