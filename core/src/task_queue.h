#ifndef SPOOL_CORE_SRC_TASK_QUEUE_H_
#define SPOOL_CORE_SRC_TASK_QUEUE_H_

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>

#include "core/src/priority_store.h"
#include "core/src/queued_task.h"
#include "core/src/segmented_fifo.h"
#include "core/src/spin_lock.h"
#include "spool/executor.h"
#include "spool/internal/atomic.h"

namespace spool::internal {

// A pool's queue: a segmented FIFO for the default priority, and a PriorityStore for the others.
//
// Its back is guarded by the pool's lock, which every method needs unless it says otherwise. Its
// front has a lock of its own, so a busy worker and a submitter never wait for each other.
class TaskQueue {
 public:
  // A worker's licence to take tasks without the pool's lock, good until the next Interrupt.
  using Pass = uint64_t;
  static constexpr Pass kNoPass = 0;

  enum class Attempt {
    kTaken,
    kEmpty,
    kInterrupted,
    // The worker is on the heels of a submitter. Looking again at once would take from it, for a
    // task or two, the cache lines that it is writing.
    kCaughtUp,
  };

  // Needs no lock.
  Attempt TryPop(Pass pass, QueuedTask& popped) {
    const std::lock_guard lock(front_mutex_);
    if (pass != pass_) return Attempt::kInterrupted;
    if (fifo_.CaughtUp()) [[unlikely]]
      return Attempt::kCaughtUp;
    return PopNext(popped) ? Attempt::kTaken : Attempt::kEmpty;
  }

  // Needs no lock. A hint.
  bool LooksEmpty() const { return fifo_.LooksEmpty() && Prioritized() == 0; }

  Pass pass() const { return pass_; }

  // Once this returns, no task leaves the queue but under the pool's lock or with a new pass.
  void Interrupt();

  QueuePlace Push(Task& task, Priority priority, TimePoint since) {
    if (priority.value != 0) [[unlikely]]
      return PushPrioritized(task, priority, since);
    return {fifo_.Push([&](TaskSlot& slot) { slot.Put(task, since); })};
  }

  // Workers that hold a pass may be taking tasks meanwhile, so these can only overstate the size.
  size_t Size() { return fifo_.Size() + Prioritized(); }
  bool SmallerThan(size_t limit) {
    const size_t prioritized = Prioritized();
    return prioritized < limit && fifo_.SmallerThan(limit - prioritized);
  }

  // Each needs an empty QueuedTask, and is false if there is no such task.
  bool Pop(QueuedTask& popped);
  bool PopOldestOfLowestPriority(QueuedTask& popped);
  bool Erase(QueuePlace place, QueuedTask& erased);

  // Whether there are tasks, and each has a priority above this one.
  bool AllOutrank(Priority priority);

  // When the task that has waited longest arrived; the end of time if there is none.
  TimePoint Oldest();

  // Whether Trim would free memory that an earlier burst of tasks needed.
  bool HasSpares() const { return fifo_.HasSpares(); }
  void Trim() { fifo_.Trim(); }

 private:
  static constexpr uint64_t kPrioritizedBit = uint64_t{1} << 63;  // Of a place.
  static constexpr size_t kFutureLookahead = 12;

  size_t Prioritized() const { return prioritized_size_.load(std::memory_order_relaxed); }
  QueuePlace PushPrioritized(Task& task, Priority priority, TimePoint since);

  // These need `front_mutex_`.
  bool ErasePrioritized(uint64_t id, QueuedTask& erased);

  bool PopFifo(QueuedTask& popped) {
    TaskSlot* const front = fifo_.Front();
    if (front == nullptr) return false;
    front->Take(popped);
    if (const TaskSlot* const later = fifo_.Peek(kFutureLookahead)) later->PrefetchFuture();
    fifo_.Pop();
    return true;
  }

  bool PopNext(QueuedTask& popped) {
    if (Prioritized() == 0) [[likely]]
      return PopFifo(popped);
    const PriorityStore::First highest = prioritized_.Highest();
    return (highest.priority < 0 && PopFifo(popped)) || ErasePrioritized(highest.id, popped);
  }

  Atomic<size_t> prioritized_size_{0};  // Written under `front_mutex_`.

  // The attribute lets the next two share the last cache line of `fifo_`, which is its front.
  [[no_unique_address]] SegmentedFifo<TaskSlot> fifo_;
  SpinLock front_mutex_;
  Pass pass_ = 1;  // Written under both locks.

  alignas(kCacheLine) PriorityStore prioritized_;
};

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_TASK_QUEUE_H_
