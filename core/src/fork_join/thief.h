// Where a worker finds its next job: when it is idle, and when it waits in a join.

#ifndef SPOOL_CORE_SRC_FORK_JOIN_THIEF_H_
#define SPOOL_CORE_SRC_FORK_JOIN_THIEF_H_

#include <cstdint>

#include "core/src/fork_join/work_deque.h"
#include "spool/internal/atomic.h"
#include "spool/internal/fork_stack.h"

namespace spool::internal {

// A deque and its owner's way of using the others. The thieves of a pool form a ring that only
// grows, and all last as long as the pool; a thread that leaves passes its thief on to a later one.
class Thief {
 public:
  Thief(WorkSignal& signal, bool may_hide) : deque_(signal, may_hide), signal_(signal) {}

  // Joins the ring of `neighbour`. One thread at a time.
  void JoinRing(Thief& neighbour);

  WorkDeque& deque() { return deque_; }
  const WorkDeque& deque() const { return deque_; }
  uint64_t steals() const { return steals_.load(std::memory_order_relaxed); }

  // The rest is for the thread that owns the deque.

  // Runs a job that the innermost running job left in the deque, or any if none is running.
  bool RunOwn(WorkDeque::End end);

  // Runs a job from another deque, if it finds one. This one must be settled. Gives the owners a
  // few microseconds to share before it forces them.
  bool RunStolen();

  // Returns when `job`, which was pushed on `home`, is done. Runs it if nobody has taken it.
  // Otherwise runs only the waiting job's own children and descendants of `job`: other work might
  // itself wait for what lies beneath it on this call stack, or hold up the join for long.
  void Await(ForkJob& job, WorkDeque& home);

 private:
  ForkJob* Scan(WorkDeque::Manner manner);
  ForkJob* FindHelp(ForkJob& awaited);
  void Run(ForkJob& job);

  WorkDeque deque_;
  WorkSignal& signal_;
  Atomic<Thief*> next_ = this;

  alignas(kCacheLine) uint64_t first_child_ = 0;  // of the innermost job that Run is running
  Atomic<uint64_t> steals_ = 0;
};

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_FORK_JOIN_THIEF_H_
