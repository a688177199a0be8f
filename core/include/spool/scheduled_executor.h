#ifndef SPOOL_SCHEDULED_EXECUTOR_H_
#define SPOOL_SCHEDULED_EXECUTOR_H_

#include <atomic>
#include <chrono>
#include <concepts>
#include <functional>
#include <memory>
#include <utility>

#include "spool/clock.h"
#include "spool/executor.h"
#include "spool/future.h"

namespace spool {

// What a fixed-rate task does about the runs that came due while it was late.
enum class MissedRuns {
  kCatchUp,  // Makes them all, one after another, as in the JDK.
  kSkip,     // Goes on at the next multiple of the period that is still ahead.
};

namespace internal {

// When a task next runs.
struct DueTime {
  Clock* clock = nullptr;
  TimePoint first;
  std::shared_ptr<const std::atomic<TimePoint>> next;  // Null unless the task is periodic.
};

struct Scheduled {
  Receipt receipt;
  DueTime due;
};

struct Recurrence {
  Duration initial_delay;
  Duration period;
  bool fixed_rate = false;
  MissedRuns missed = MissedRuns::kCatchUp;
};

}  // namespace internal

template <typename T>
class ScheduledFuture : public Future<T> {
 public:
  ScheduledFuture() = default;
  ScheduledFuture(Future<T> future, internal::Scheduled scheduled)
      : Future<T>(std::move(future), scheduled.receipt), due_(std::move(scheduled.due)) {}

  // How long until the next run is due; zero or less once it is.
  std::chrono::nanoseconds Delay() const {
    if (due_.clock == nullptr) return {};
    return (IsPeriodic() ? due_.next->load() : due_.first) - due_.clock->Now();
  }

  bool IsPeriodic() const { return due_.next != nullptr; }

 private:
  internal::DueTime due_;
};

// A task never starts before it is due, and tasks due at the same time start in the order of
// scheduling. A delay of zero or less means now. Each method rejects as Execute does after
// shutdown, and when too many tasks wait already.
//
// The runs of a periodic task never overlap, and each happens before the next. Its future never
// succeeds: it is cancelled, or fails with what a run threw, and either ends the runs. A period of
// zero or less throws std::invalid_argument.
class ScheduledExecutorService : public ExecutorService {
 public:
  template <Runnable F>
  ScheduledFuture<ResultOf<F>> Schedule(Duration delay, F&& function) {
    auto [task, future] = internal::Package(std::forward<F>(function));
    return {std::move(future), AdmitDelayed(task, delay)};
  }

  // Runs are due at `initial_delay`, and at each multiple of `period` after it.
  template <Runnable F>
  ScheduledFuture<void> ScheduleAtFixedRate(Duration initial_delay, Duration period, F function,
                                            MissedRuns missed = MissedRuns::kCatchUp) {
    return AdmitPeriodic(
        Repeatable(std::move(function)),
        {.initial_delay = initial_delay, .period = period, .fixed_rate = true, .missed = missed});
  }

  // Each run is due `delay` after the last one ended.
  template <Runnable F>
  ScheduledFuture<void> ScheduleWithFixedDelay(Duration initial_delay, Duration delay, F function) {
    return AdmitPeriodic(Repeatable(std::move(function)),
                         {.initial_delay = initial_delay, .period = delay});
  }

 protected:
  virtual internal::Scheduled AdmitDelayed(Task& task, Duration delay) = 0;
  virtual ScheduledFuture<void> AdmitPeriodic(std::function<void(StopToken)> body,
                                              const internal::Recurrence& recurrence) = 0;

 private:
  // std::function wants to copy, and `function` may be move-only.
  template <typename F>
  static std::function<void(StopToken)> Repeatable(F function) {
    static_assert(!std::same_as<F, Task>, "a Task runs only once: schedule the callable itself");
    return [shared = std::make_shared<F>(std::move(function))](StopToken stop) {
      static_cast<void>(internal::Call(*shared, stop));
    };
  }
};

}  // namespace spool

#endif  // SPOOL_SCHEDULED_EXECUTOR_H_
