// The interfaces that the pools share. Every method is thread-safe.

#ifndef SPOOL_EXECUTOR_H_
#define SPOOL_EXECUTOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "spool/duration.h"
#include "spool/future.h"
#include "spool/internal/invoke.h"
#include "spool/task.h"

namespace spool {

inline constexpr size_t kUnbounded = SIZE_MAX;
inline constexpr size_t kDefaultQueueCapacity = 100'000;

// What becomes of a task when the queue is full and no thread may be added.
enum class OnFull {
  kAbort,          // Execute throws RejectedError.
  kCallerRuns,     // Execute runs the task itself.
  kDiscard,        // The task is dropped.
  kDiscardOldest,  // The oldest task of the lowest priority is dropped, which may be this one.
  kBlock,          // Execute waits for room.
};

// A pool only ever moves down this list. Shutdown leads to kShutdown and ShutdownNow to kStopping;
// either leads to kTerminated once no task, ticket or thread is left.
enum class PoolState { kRunning, kShutdown, kStopping, kTerminated };

// The decision of admission, for a caller that carries the policy out by itself.
enum class Admission : uint8_t {
  kAccepted,    // The task was moved from. Under discard-oldest, another was dropped for it.
  kRejected,    // Full, under abort.
  kDiscarded,   // Full, and the policy chose this task: the caller drops it.
  kCallerRuns,  // Full, under caller-runs: the caller runs it.
  kMustWait,    // Full, under block: see NotifyWhenRoom.
  kShutDown,
  kNoThread,  // The pool has no thread, and the system refused one.
};

class RejectedError : public std::runtime_error {
 public:
  // One of kRejected, kShutDown and kNoThread.
  explicit RejectedError(Admission reason);
  RejectedError(Admission reason, const char* message) : runtime_error(message), reason_(reason) {}
  Admission reason() const { return reason_; }

 private:
  Admission reason_;
};

// Where a task was queued. The default is nowhere, and a stale one is harmless.
struct QueuePlace {
  uint64_t value = 0;

  explicit operator bool() const { return value != 0; }
  bool operator==(const QueuePlace&) const = default;
};

// Higher priorities leave the queue first, and equal ones in order of arrival.
struct Priority {
  int value = 0;
};

struct PoolStats {
  PoolState state = PoolState::kRunning;
  bool paused = false;
  size_t threads = 0;
  size_t largest_threads = 0;
  size_t active = 0;  // Every other thread is ready for a hand-off.
  size_t queued = 0;
  uint64_t steals = 0;
  size_t delayed = 0;  // Scheduled, and not due yet.

  // Once a pool is at rest, accepted = completed + cancelled + displaced + returned + queued.
  uint64_t accepted = 0;
  uint64_t refused = 0;    // Offers that ended in anything but kAccepted or kMustWait.
  uint64_t completed = 0;  // Tasks that a worker took and is done with, however they ended.
  uint64_t cancelled = 0;  // Removed from the queue.
  uint64_t displaced = 0;  // Dropped from the queue by discard-oldest.
  uint64_t returned = 0;   // Handed back by ShutdownNow.

  // Sums over the tasks that completed while the pool's `timing` option was on.
  uint64_t timed = 0;
  std::chrono::nanoseconds wait_time{0};
  std::chrono::nanoseconds run_time{0};
};

namespace internal {
class PoolCore;
}

// A promise to a pool that more work may come. While one is held, the pool does not terminate
// after Shutdown, and its destructor waits. ShutdownNow revokes them all.
class Ticket {
 public:
  Ticket() = default;
  Ticket(Ticket&&) = default;
  Ticket& operator=(Ticket&& other) noexcept {
    Ticket(std::move(other)).pool_.swap(pool_);
    return *this;
  }
  ~Ticket() {
    if (pool_ != nullptr) Release();
  }

  explicit operator bool() const { return pool_ != nullptr; }

 private:
  friend class internal::PoolCore;

  void Release();

  std::shared_ptr<internal::PoolCore> pool_;
};

class Executor {
 public:
  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  // Has `task` run some time, on some thread. What the caller did before happens before the task.
  virtual void Execute(Task task) = 0;

  // Execute for a continuation. The caller may be one of this executor's own threads, so it must
  // not wait for room.
  virtual void Continue(Task task) { Execute(std::move(task)); }
};

class ExecutorService : public Executor {
 public:
  // Admits the task, or carries out the pool's OnFull policy. After shutdown every policy throws
  // RejectedError. An empty task throws std::invalid_argument.
  void Execute(Task task) final { Admit(task, {}); }
  void Execute(Task task, Priority priority) { Admit(task, priority); }

  // Where Execute would wait for room, queues the task beyond the capacity.
  void Continue(Task task) final {
    AdmitBy(task, TimePoint::min());
    if (task) Redeem(Reserve(), std::move(task));
  }

  // As Execute, with a future for what `function` returns or throws.
  template <Runnable F>
  Future<ResultOf<F>> Submit(F&& function, Priority priority = {}) {
    auto [task, future] = internal::Package(std::forward<F>(function));
    const internal::Receipt receipt = Admit(task, priority);
    return {std::move(future), receipt};
  }

  // Submits each of `functions`, a sized range that is copied from unless it is an rvalue, and
  // waits. The futures come in the same order, all done: what missed the time-out is cancelled. If
  // one is rejected, the rest are cancelled.
  template <typename Functions>
  auto InvokeAll(Functions&& functions, Duration timeout = kForever) {
    return internal::InvokeAll(*this, std::forward<Functions>(functions), Deadline(timeout));
  }

  // Returns the result of the first to succeed, and cancels the rest. Throws what Get does for the
  // last to end if none succeeds, TimeoutError, or std::invalid_argument if there is none.
  template <typename Functions>
  auto InvokeAny(Functions&& functions, Duration timeout = kForever) {
    return internal::InvokeAny(*this, std::forward<Functions>(functions), Deadline(timeout));
  }

  // Refuses new tasks and lets the queue finish. Does not wait.
  virtual void Shutdown() = 0;

  // Refuses new tasks, asks the running ones to stop, and hands back those that never started, in
  // the order in which they would have. Destroying one unrun drops it as kReturned. Does not wait.
  virtual std::vector<Task> ShutdownNow() = 0;

  // False if the time ran out before the pool terminated.
  virtual bool AwaitTermination(Duration timeout) = 0;

  // A paused pool queues tasks while there is room, and starts none. Shutdown leaves it paused.
  virtual void Pause() = 0;
  virtual void Resume() = 0;

  virtual PoolStats Stats() const = 0;
  bool IsShutdown() const { return Stats().state != PoolState::kRunning; }
  bool IsTerminated() const { return Stats().state == PoolState::kTerminated; }

  // What follows is for hosts that must never block, such as a server. Callbacks run once, on any
  // thread, with no lock of the pool held; they should be short.

  struct Offered {
    Admission admission;
    QueuePlace place;  // Nowhere if the task went straight to a new thread.
  };

  // Decides on `task`, which must not be empty, and takes it only if it is accepted. Never blocks,
  // and never runs or drops `task`. `on_full` overrides the pool's policy for this call.
  virtual Offered Offer(Task& task, std::optional<OnFull> on_full = {}, Priority priority = {}) = 0;

  // If the task is still queued: frees its place, drops it as kCancelled, and returns true.
  virtual bool Remove(QueuePlace place) = 0;

  // Calls back once an Offer might be accepted or the pool is shut down; at once if that is so.
  // The room may be gone again by the time of the call.
  virtual void NotifyWhenRoom(Task callback) = 0;

  // Calls back once the pool has terminated; at once if it has.
  virtual void NotifyWhenTerminated(Task callback) = 0;

  // Empty if the pool is shut down. After Shutdown its own tasks still get one, to come back with.
  virtual Ticket Reserve() = 0;

  // Queues `task` whatever the capacity, and after Shutdown too; any number of times for one of
  // this pool's tickets. After ShutdownNow, or with an empty ticket, drops it as kReturned.
  virtual QueuePlace Redeem(const Ticket& ticket, Task task, Priority priority = {}) = 0;

  // For the library's own use. As Execute, but it waits for room only until `deadline`, and then
  // leaves `task` with the caller.
  virtual internal::Receipt AdmitBy(Task& task, TimePoint deadline) = 0;

 protected:
  // Offers `task` and carries out the decision.
  virtual internal::Receipt Admit(Task& task, Priority priority) = 0;
};

}  // namespace spool

#endif  // SPOOL_EXECUTOR_H_
