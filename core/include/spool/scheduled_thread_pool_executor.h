#ifndef SPOOL_SCHEDULED_THREAD_POOL_EXECUTOR_H_
#define SPOOL_SCHEDULED_THREAD_POOL_EXECUTOR_H_

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "spool/clock.h"
#include "spool/cpu_count.h"
#include "spool/internal/pool.h"
#include "spool/pool_options.h"
#include "spool/scheduled_executor.h"

namespace spool {

namespace internal {
class Timetable;
}

// Where there is no comment, see ThreadPoolOptions.
struct ScheduledPoolOptions {
  // With 0, one thread comes when a task is due and leaves after the keep-alive.
  size_t core_threads = AvailableCpus();
  // These two govern Execute and Submit. A scheduled task that comes due is never refused, nor
  // displaced: kDiscardOldest is not allowed.
  size_t queue_capacity = kDefaultQueueCapacity;
  OnFull on_full = OnFull::kAbort;
  Duration keep_alive = std::chrono::seconds(60);
  bool core_timeout = false;
  // Scheduling is rejected while this many tasks wait, for their time or for a thread.
  size_t max_scheduled = 10'000'000;
  // What Shutdown does not keep, it cancels.
  bool run_delayed_after_shutdown = true;
  bool run_periodic_after_shutdown = false;
  std::string name = "spool";
  ThreadFactory thread_factory;
  Hooks hooks;
  bool timing = false;
  Clock* clock = &Clock::Real();

  void Validate() const;
};

// The JDK's ScheduledThreadPoolExecutor: a pool of fixed size, and one more thread that moves
// tasks into its queue as they come due.
class ScheduledThreadPoolExecutor final : public internal::Pool<ScheduledExecutorService> {
 public:
  using Options = ScheduledPoolOptions;

  // Throws as Options::Validate does.
  explicit ScheduledThreadPoolExecutor(const Options& options = {});

  // Cancels the periodic tasks, and waits for the delayed ones that Shutdown keeps.
  ~ScheduledThreadPoolExecutor() override;

  // Changes all settings at once, or throws std::invalid_argument and changes none. Turning an
  // after-shutdown policy off after Shutdown cancels the tasks that it kept.
  void Update(const Options& options);

  Options options() const;

  void Shutdown() override;
  std::vector<Task> ShutdownNow() override;
  PoolStats Stats() const override;

 private:
  internal::Scheduled AdmitDelayed(Task& task, Duration delay) override;
  ScheduledFuture<void> AdmitPeriodic(std::function<void(StopToken)> body,
                                      const internal::Recurrence& recurrence) override;

  std::shared_ptr<internal::Timetable> timetable_;
};

}  // namespace spool

#endif  // SPOOL_SCHEDULED_THREAD_POOL_EXECUTOR_H_
