#ifndef SPOOL_CORE_SRC_SIDE_WORK_H_
#define SPOOL_CORE_SRC_SIDE_WORK_H_

#include <cstdint>

#include "spool/stop_token.h"

namespace spool::internal {

// Work that reaches a pool's threads without passing through its queue: the fork/join pool's
// deques. All but Steals are called on a worker, with no lock held.
//
// Whoever makes work visible must then, after a sequentially consistent fence, call
// PoolCore::CallWorker if HasSpareWorker. A worker about to sleep does the mirror image: it makes
// HasSpareWorker true, fences, and asks Pending. So one of the two always sees the other.
class SideWork {
 public:
  virtual ~SideWork() = default;

  // When the calling thread joins the pool, and when it leaves. Its tasks will all use `stop`.
  virtual void Attach(StopSource& stop) = 0;
  virtual void Detach() = 0;

  // Runs all of this thread's own work, and with `steal` some of another's. Called after each task
  // and before each look at the queue.
  virtual void Run(bool steal) = 0;

  // Calls another worker if work is pending. For one that was called, and took a task instead.
  virtual void PassOn() = 0;

  // Whether Run might find something.
  virtual bool Pending() = 0;

  virtual uint64_t Steals() const = 0;
};

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_SIDE_WORK_H_
