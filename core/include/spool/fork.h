// Splitting a computation so that idle workers can take parts of it.
//
// On a worker of a ForkJoinPool these use that pool; on any other thread, ForkJoinPool::Common().

#ifndef SPOOL_FORK_H_
#define SPOOL_FORK_H_

#include <exception>
#include <memory>
#include <type_traits>
#include <utility>
#include <variant>

#include "spool/future.h"
#include "spool/internal/scoped_job.h"
#include "spool/internal/spawned_state.h"
#include "spool/task.h"

namespace spool {

// Starts `function`, which may run on another worker, or on this thread when it is joined:
//
//   auto left = spool::Fork([n] { return Fib(n - 1); });
//   long right = Fib(n - 2);
//   return left.Join() + right;
//
// A fork costs a few instructions and no allocation. It cannot move, and only the thread that made
// it may use it. Forks may be joined in any order. What precedes the fork happens before the
// function, and the function happens before the join returns.
//
// A fork shares its task's stop token. After a stop request, forks that have not started are
// skipped, so that their joins throw CancelledError and the whole tree unwinds.
template <Runnable F>
class [[nodiscard]] Fork : private internal::ScopedJob {
 public:
  using Result = ResultOf<F>;

  // Throws std::length_error if the worker's call stack is nearly used up.
  explicit Fork(F function) : ScopedJob(&RunShared), function_(std::move(function)) { Push(); }

  // Joins, unless that was done. What the function threw then has no caller to reach: it goes to
  // the pool's handler of uncaught exceptions, unless another exception is already on its way up.
  ~Fork() {
    if (!joined()) JoinAndDiscard();
  }

  // Returns what the function returned, or throws what it threw. If a thief has it, helps the thief
  // meanwhile. A second call throws std::logic_error.
  Result Join() {
    const JoinedAtExit joined(*this);
    if (!TryTakeBack()) [[unlikely]] {
      return JoinShared();
    }
    ThrowIfStopped();
    return internal::Call(function_, token());
  }

  // If the function has not started, it never will: Join throws CancelledError, and this is true.
  using ScopedJob::Cancel;

  // Whether Join would return at once.
  using ScopedJob::Done;

 private:
  using Value = internal::ValueOf<F>;

  static void RunShared(ForkJob& job) {
    auto& self = static_cast<Fork&>(job);
    self.Capture([&self] {
      ::new (static_cast<void*>(std::addressof(self.value_)))
          Value(internal::CallForValue(self.function_));
    });
  }

  [[gnu::noinline, gnu::cold]] Result JoinShared() {
    AwaitAndRethrow();
    const std::unique_ptr<Value, internal::Destroy> value(std::addressof(value_));
    if constexpr (!std::is_void_v<Result>) return std::move(*value);
  }

  [[gnu::noinline, gnu::cold]] void JoinAndDiscard() {
    try {
      static_cast<void>(Join());
    } catch (...) {
      ReportUnjoined();
    }
  }

  F function_;
  union {
    Value value_;  // lives from the end of RunShared, if that succeeds, to the join
  };
};

// Runs both functions, in parallel if a worker is idle, and returns both results, with
// std::monostate for void. If either throws, both still end first, and `first`'s exception wins.
template <Runnable F, Runnable G>
std::pair<internal::ValueOf<F>, internal::ValueOf<G>> Join(F&& first, G&& second) {
  Fork fork([&second] { return internal::CallForValue(second); });
  auto result = internal::CallForValue(first);
  return {std::move(result), fork.Join()};
}

// As Fork, but on the heap: the task may outlive its caller, and need never be joined. Waiting for
// the future on a worker runs the task or helps its thief, as a join does.
//
// The task has a stop token of its own, which its future's Cancel reaches. So does a request to
// stop the submitted task that it descends from, while that runs, and ShutdownNow; those also
// cancel it if it has not started. On a worker it is never refused, even after Shutdown.
template <Runnable F>
Future<ResultOf<F>> Spawn(F&& function) {
  auto* state = new internal::SpawnedState<ResultOf<F>>;
  auto [promise, future] = Promise<ResultOf<F>>::Make(state);
  const internal::Receipt receipt = internal::StartSpawned(
      internal::Job<std::decay_t<F>>{std::move(promise), std::forward<F>(function)}, state->job);
  return {std::move(future), receipt};
}

}  // namespace spool

#endif  // SPOOL_FORK_H_
