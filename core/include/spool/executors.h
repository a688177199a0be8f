// The whole library, and the JDK's ready-made pools. Unlike the JDK's, all of these are bounded:
// when full, they throw RejectedError.

#ifndef SPOOL_EXECUTORS_H_
#define SPOOL_EXECUTORS_H_

#include <cstddef>
#include <memory>

#include "spool/completion_queue.h"  // IWYU pragma: export
#include "spool/cpu_count.h"
#include "spool/fork_join_pool.h"                  // IWYU pragma: export
#include "spool/scheduled_thread_pool_executor.h"  // IWYU pragma: export
#include "spool/thread_pool_executor.h"            // IWYU pragma: export
#include "spool/when.h"                            // IWYU pragma: export

namespace spool {

inline constexpr size_t kDefaultCachedThreads = 256;

// `threads` threads that stay, and a queue of kDefaultQueueCapacity.
inline std::unique_ptr<ThreadPoolExecutor> NewFixedThreadPool(size_t threads = AvailableCpus()) {
  return std::make_unique<ThreadPoolExecutor>(
      ThreadPoolOptions{.core_threads = threads, .max_threads = threads});
}

// No queue: each task goes to an idle thread or a new one. Threads leave after a minute idle.
inline std::unique_ptr<ThreadPoolExecutor> NewCachedThreadPool(
    size_t max_threads = kDefaultCachedThreads) {
  return std::make_unique<ThreadPoolExecutor>(
      ThreadPoolOptions{.core_threads = 0, .max_threads = max_threads, .queue_capacity = 0});
}

// Runs tasks one at a time and in order. Its type has no Update, so that stays true.
inline std::unique_ptr<ExecutorService> NewSingleThreadExecutor() { return NewFixedThreadPool(1); }

inline std::unique_ptr<ScheduledThreadPoolExecutor> NewScheduledThreadPool(
    size_t threads = AvailableCpus()) {
  return std::make_unique<ScheduledThreadPoolExecutor>(
      ScheduledPoolOptions{.core_threads = threads});
}

inline std::unique_ptr<ScheduledExecutorService> NewSingleThreadScheduledExecutor() {
  return NewScheduledThreadPool(1);
}

// A fork/join pool in async mode.
inline std::unique_ptr<ForkJoinPool> NewWorkStealingPool(size_t parallelism = AvailableCpus()) {
  return std::make_unique<ForkJoinPool>(ForkJoinOptions{.parallelism = parallelism, .async = true});
}

}  // namespace spool

#endif  // SPOOL_EXECUTORS_H_
