#include "spool/timer_queue.h"

#include <mutex>
#include <stdexcept>
#include <utility>

#include "core/src/report.h"
#include "core/src/spin_lock.h"
#include "core/src/thread.h"
#include "core/src/timer_heap.h"

namespace spool {

// Shared with its thread, so that a callback may destroy the queue.
class TimerQueue::Loop : public std::enable_shared_from_this<Loop> {
 public:
  explicit Loop(Clock& clock) : clock_(clock) {}

  TimerId Schedule(TimePoint due, Task& callback) {
    std::unique_lock lock(mutex_);
    if (!thread_ && !closed_) {
      thread_ = internal::Thread("spool-timer", {}, [self = shared_from_this()] { self->Run(); });
    }
    const TimerId timer{timers_.Push(due, std::move(callback))};
    if (due < asleep_until_) {
      asleep_until_ = kAwake;
      const internal::Parker::Wakeup wakeup = parker_.Permit();
      lock.unlock();
      wakeup.Send();
    }
    return timer;
  }

  Task Take(TimerId timer) {
    const std::lock_guard lock(mutex_);
    return timers_.Take(timer.value);
  }

  void Close() {
    std::unique_lock lock(mutex_);
    closed_ = true;
    parker_.Unpark();
    {
      const internal::Thread joined = std::move(thread_);
      lock.unlock();
    }
    for (lock.lock(); const std::optional<uint64_t> id = timers_.PopDue(TimePoint::max());
         lock.lock()) {
      Task callback = timers_.Take(*id);
      lock.unlock();
      callback.Drop(DropReason::kCancelled);
    }
  }

 private:
  static constexpr TimePoint kAwake = TimePoint::min();

  void Run() {
    internal::SleepPunctually();
    for (std::unique_lock lock(mutex_); !closed_; lock.lock()) {
      asleep_until_ = kAwake;
      if (const std::optional<uint64_t> id = timers_.PopDue(clock_.Now())) {
        Task callback = timers_.Take(*id);
        lock.unlock();
        internal::CallAndReport("a timer's callback", callback);
      } else {
        const TimePoint next = asleep_until_ = timers_.NextDue();
        lock.unlock();
        clock_.Park(parker_, next);
      }
    }
  }

  Clock& clock_;
  internal::Parker parker_;

  internal::SpinLock mutex_;  // Guards the rest.
  internal::TimerHeap timers_;
  TimePoint asleep_until_ = kAwake;
  bool closed_ = false;
  internal::Thread thread_;
};

TimerQueue::TimerQueue(Clock& clock) : loop_(std::make_shared<Loop>(clock)) {}

TimerQueue::~TimerQueue() { loop_->Close(); }

TimerId TimerQueue::Schedule(TimePoint due, Task callback) {
  if (!callback) throw std::invalid_argument("the callback is empty");
  return loop_->Schedule(due, callback);
}

bool TimerQueue::Cancel(TimerId timer) {
  Task callback = loop_->Take(timer);
  if (!callback) return false;
  callback.Drop(DropReason::kCancelled);
  return true;
}

}  // namespace spool
