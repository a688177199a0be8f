#ifndef SPOOL_INTERNAL_TASK_HOLDER_H_
#define SPOOL_INTERNAL_TASK_HOLDER_H_

#include <cstdint>
#include <memory>

#include "spool/task.h"

namespace spool::internal {

// Where a future's task waits, so that cancelling the future can free the task's place. It may
// outlive the holder that it names, and costs a submission no reference count.
struct Receipt {
  uint64_t holder = 0;
  uint64_t place = 0;

  // Drops the task as kCancelled, if it still waits there.
  void Withdraw() const;
};

// Something in which tasks wait.
class TaskHolder {
 public:
  TaskHolder() = default;
  TaskHolder(const TaskHolder&) = delete;
  TaskHolder& operator=(const TaskHolder&) = delete;
  virtual ~TaskHolder() = default;

  // Drops the task at `place` as kCancelled. False if it has left.
  virtual bool Withdraw(uint64_t place) = 0;

  // A cheaper way, tried first and under a lock: gives the task up if nothing else follows from
  // that.
  virtual Task TakeQuietly(uint64_t /*place*/) { return {}; }

 protected:
  // Lets receipts find `holder`, whose destructor must begin with Unregister.
  static void Register(const std::shared_ptr<TaskHolder>& holder);
  void Unregister() const;

  Receipt ReceiptFor(uint64_t place) const { return {.holder = id_, .place = place}; }

 private:
  uint64_t id_ = 0;
};

}  // namespace spool::internal

#endif  // SPOOL_INTERNAL_TASK_HOLDER_H_
