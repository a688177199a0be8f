#ifndef SPOOL_TIMER_QUEUE_H_
#define SPOOL_TIMER_QUEUE_H_

#include <cstdint>
#include <memory>

#include "spool/clock.h"
#include "spool/task.h"

namespace spool {

// Names a timer. The default names none, and a stale one is harmless.
struct TimerId {
  uint64_t value = 0;

  explicit operator bool() const { return value != 0; }
  bool operator==(const TimerId&) const = default;
};

// One thread, started by the first timer, that runs short callbacks when they are due. Callbacks
// run with no lock held, in order of time, and in order of scheduling at equal times. What one
// throws is reported on stderr. Thread-safe.
class TimerQueue {
 public:
  explicit TimerQueue(Clock& clock = Clock::Real());
  TimerQueue(const TimerQueue&) = delete;
  TimerQueue& operator=(const TimerQueue&) = delete;

  // Waits for a running callback, unless it is the caller, and drops the rest as kCancelled.
  ~TimerQueue();

  // Throws std::system_error if the thread cannot be started.
  TimerId Schedule(TimePoint due, Task callback);

  // True if the callback will not run; it is dropped as kCancelled. Takes amortized constant
  // time, and never waits for a running callback.
  bool Cancel(TimerId timer);

 private:
  class Loop;
  std::shared_ptr<Loop> loop_;
};

}  // namespace spool

#endif  // SPOOL_TIMER_QUEUE_H_
