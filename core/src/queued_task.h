#ifndef SPOOL_CORE_SRC_QUEUED_TASK_H_
#define SPOOL_CORE_SRC_QUEUED_TASK_H_

#include "spool/duration.h"
#include "spool/task.h"

namespace spool::internal {

// One cache line.
struct QueuedTask {
  explicit operator bool() const { return static_cast<bool>(task); }

  Task task;
  TimePoint since = TimePoint::min();  // Read off the clock only where an option needs it.
};

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_QUEUED_TASK_H_
