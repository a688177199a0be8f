#ifndef SPOOL_CORE_SRC_QUEUED_TASK_H_
#define SPOOL_CORE_SRC_QUEUED_TASK_H_

#include <cstring>
#include <new>
#include <utility>

#include "core/src/prefetch.h"
#include "spool/duration.h"
#include "spool/task.h"

namespace spool::internal {

struct QueuedTask {
  explicit operator bool() const { return static_cast<bool>(task); }

  Task task;
  TimePoint since = TimePoint::min();  // Read off the clock only where an option needs it.
};

// A cache line of the queue. Put does not read it and Take does not write it, so the line crosses
// from the submitter's core to the worker's just once. The queue knows which slots hold tasks.
class TaskSlot {
 public:
  TaskSlot() {}   // NOLINT(modernize-use-equals-default): touches no memory.
  ~TaskSlot() {}  // NOLINT(modernize-use-equals-default)

  // After Put: false once the task has been erased.
  explicit operator bool() const { return static_cast<bool>(queued_); }

  void Put(Task& task, TimePoint since) { ::new (&queued_) QueuedTask{std::move(task), since}; }

  // `into` must be empty.
  void Take(QueuedTask& into) {
    into.task.RelocateFrom(queued_.task);
    into.since = queued_.since;
  }

  void Erase(QueuedTask& into) { into = std::move(queued_); }

  TimePoint since() const { return queued_.since; }

  // Fetches the state of the task's future, which the submitter's core has and the worker writes.
  void PrefetchFuture() const {
    const Task& task = queued_.task;
    if (!task || !task.ops_->starts_with_promise) return;
    const void* state;
    std::memcpy(static_cast<void*>(&state), task.storage_, sizeof state);
    PrefetchForWrite(state);
  }

 private:
  union {
    QueuedTask queued_;
  };
};

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_QUEUED_TASK_H_
