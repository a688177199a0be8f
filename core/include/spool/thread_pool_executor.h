#ifndef SPOOL_THREAD_POOL_EXECUTOR_H_
#define SPOOL_THREAD_POOL_EXECUTOR_H_

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>

#include "spool/clock.h"
#include "spool/cpu_count.h"
#include "spool/executor.h"
#include "spool/internal/pool.h"
#include "spool/pool_options.h"

namespace spool {

struct ThreadPoolOptions {
  // Threads that stay when idle. Tasks start them, one each.
  size_t core_threads = AvailableCpus();
  size_t max_threads = std::max<size_t>(core_threads, 1);
  // 0 hands each task straight to an idle thread; kUnbounded never fills.
  size_t queue_capacity = kDefaultQueueCapacity;
  OnFull on_full = OnFull::kAbort;
  // How long a thread above `core_threads` stays idle before it leaves.
  Duration keep_alive = std::chrono::seconds(60);
  // Whether core threads leave too.
  bool core_timeout = false;
  // A task that has queued this long starts a thread, up to `max_threads`.
  std::optional<Duration> grow_after;
  std::string name = "spool";
  ThreadFactory thread_factory;
  Hooks hooks;
  // Whether Stats sums wait and run times, for three readings of the clock a task.
  bool timing = false;
  // Cannot be updated.
  Clock* clock = &Clock::Real();

  // Throws std::invalid_argument, with the cause and the remedy, if a pool cannot work this way.
  void Validate() const;
};

// The JDK's ThreadPoolExecutor. A task takes the first of these that applies:
//   1. below `core_threads`, or with no thread at all, it starts a thread;
//   2. it joins the queue, if that has room or a thread is idle;
//   3. below `max_threads`, it starts a thread;
//   4. it meets the `on_full` policy.
class ThreadPoolExecutor final : public internal::Pool<ExecutorService> {
 public:
  using Options = ThreadPoolOptions;

  // Throws as Options::Validate does.
  explicit ThreadPoolExecutor(const Options& options = {});

  // Changes all settings at once, or throws std::invalid_argument and changes none. Threads above
  // the new maximum leave as they finish their tasks, and a queue above the new capacity drains.
  void Update(const Options& options);

  Options options() const;
};

}  // namespace spool

#endif  // SPOOL_THREAD_POOL_EXECUTOR_H_
