// A pool for computations that split themselves with Fork, Join, Spawn and the parallel loops.

#ifndef SPOOL_FORK_JOIN_POOL_H_
#define SPOOL_FORK_JOIN_POOL_H_

#include <chrono>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "spool/clock.h"
#include "spool/cpu_count.h"
#include "spool/executor.h"
#include "spool/fork.h"  // IWYU pragma: export
#include "spool/internal/pool.h"
#include "spool/parallel.h"  // IWYU pragma: export
#include "spool/pool_options.h"

namespace spool {

namespace internal {
class Crew;
}

// Where there is no comment, see ThreadPoolOptions.
struct ForkJoinOptions {
  static constexpr size_t kMaxParallelism = 32'767;
  // Only address space, until a deep tree uses it.
  static constexpr size_t kDefaultStackSize = size_t{64} << 20;

  // How many workers run at once. They start when there is work for them.
  size_t parallelism = AvailableCpus();
  // Whether a worker runs the tasks that it spawned, and that nobody waits for, oldest first.
  bool async = false;
  // These two govern submissions. Forks and spawned tasks need no room in the queue.
  size_t queue_capacity = kDefaultQueueCapacity;
  OnFull on_full = OnFull::kAbort;
  // With `core_timeout`, a worker leaves after it has been idle for `keep_alive`.
  Duration keep_alive = std::chrono::seconds(60);
  bool core_timeout = false;
  // The most threads that may stand in for workers that are in a ManagedBlock.
  size_t max_spare_threads = 256;
  // Without the membarrier call, which briefly interrupts the process's other threads, every fork
  // and join takes a lock. That is also what happens if the kernel refuses. Cannot be updated.
  bool use_membarrier = true;
  std::string name = "spool-fj";
  // A `stack_size` of 0 means kDefaultStackSize.
  ThreadFactory thread_factory;
  // The hooks around a task, like the counts in Stats, see submissions only.
  Hooks hooks;
  bool timing = false;
  Clock* clock = &Clock::Real();

  void Validate() const;
};

// The JDK's ForkJoinPool. Submissions wait in a queue, as in any pool. What they fork goes to their
// worker's deque, from which idle workers steal. Pause and Shutdown hold back or refuse submissions
// only: a tree that has started may go on forking and spawning until it is complete.
class ForkJoinPool final : public internal::Pool<ExecutorService> {
 public:
  using Options = ForkJoinOptions;

  // Throws as Options::Validate does.
  explicit ForkJoinPool(const Options& options = {});
  ~ForkJoinPool() override;

  // The pool whose worker is calling, or null.
  static ForkJoinPool* Current();

  // The pool of threads that belong to none. It is made on first use, with the default options but
  // OnFull::kCallerRuns. It ignores Shutdown and ShutdownNow, and does not hold up the program's
  // exit: AwaitQuiescence first, if its tasks must finish.
  static ForkJoinPool& Common();

  // Submit and Get in one. On one of this pool's workers it is a plain call.
  template <Runnable F>
  ResultOf<F> Invoke(F&& function) {
    if (Current() == this) return internal::Call(function, this_task::Token());
    return Submit(std::forward<F>(function)).Get();
  }

  // Changes all settings at once, or throws std::invalid_argument and changes none. Workers above a
  // lower parallelism leave as they finish their tasks.
  void Update(const Options& options);

  Options options() const;

  // Whether every worker is idle, with nothing queued, forked or spawned.
  bool IsQuiescent() const;

  // Waits for that; false if the time ran out. A worker of this pool runs tasks meanwhile, which
  // may take it past the time-out, and does not count itself or the others that wait here.
  bool AwaitQuiescence(Duration timeout = kForever);

  void Shutdown() override;

  // Spawned tasks that have not started are cancelled rather than handed back.
  std::vector<Task> ShutdownNow() override;

 private:
  internal::Crew& crew() const;
};

// Declares that the calling thread may block, on I/O or a lock say, until the end of the scope. On
// a fork/join worker, a spare thread takes its place if there is work; past `max_spare_threads`,
// the pool just runs short. Elsewhere it does nothing. Waits on a Future do this by themselves.
class [[nodiscard]] ManagedBlock {
 public:
  ManagedBlock();
  ManagedBlock(const ManagedBlock&) = delete;
  ManagedBlock& operator=(const ManagedBlock&) = delete;
  ~ManagedBlock();
};

}  // namespace spool

#endif  // SPOOL_FORK_JOIN_POOL_H_
