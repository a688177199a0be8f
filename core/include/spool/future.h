// The outcome of a task. Every future completes, and says what happened: a value, an exception,
// or that the task was cancelled, discarded or handed back.

#ifndef SPOOL_FUTURE_H_
#define SPOOL_FUTURE_H_

#include <concepts>
#include <coroutine>
#include <exception>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "spool/duration.h"
#include "spool/internal/future_state.h"
#include "spool/internal/task_holder.h"
#include "spool/task.h"

namespace spool {

// Thrown by Get when the task was cancelled, discarded or handed back.
class CancelledError : public std::runtime_error {
 public:
  explicit CancelledError(DropReason reason);
  // For work that a stop request cut short.
  explicit CancelledError(StopReason reason);

  DropReason reason() const { return reason_; }
  StopReason stop_reason() const { return stop_reason_; }

 private:
  DropReason reason_ = DropReason::kCancelled;
  StopReason stop_reason_ = StopReason::kNone;
};

class TimeoutError : public std::runtime_error {
 public:
  TimeoutError() : std::runtime_error("the task did not finish within the time-out") {}
};

// What Cancel does to a task that has started.
enum class IfRunning : uint8_t { kRequestStop, kLetRun };

template <typename T>
class Promise;

template <typename T>
class Future;

namespace internal {

template <typename T, typename F>
struct Continuation;

template <typename Step>
struct SharedStep;

template <typename T>
class CoroutinePromise;

template <typename T>
class CoroutineBase;

// What `attempt` throws, or null.
template <typename F>
std::exception_ptr ErrorOf(F attempt) {
  try {
    attempt();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

template <typename T, typename F>
using ContinuationResult =
    std::decay_t<typename std::conditional_t<std::is_void_v<T>, std::invoke_result<F&>,
                                             std::invoke_result<F&, T>>::type>;

}  // namespace internal

// Move-only. Any number of threads may wait on, query and cancel one future at once. Destroying
// it neither waits for the task nor cancels it, and it may outlive its pool. An empty future (a
// default one, or one moved from) throws std::logic_error from everything but Valid.
template <typename T>
class Future {
 public:
  // A coroutine may return a Future. It starts at once, on the caller's thread.
  using promise_type = internal::CoroutinePromise<T>;

  Future() = default;

  // For executors: `future`, whose task waits where `receipt` says.
  Future(Future future, internal::Receipt receipt)
      : state_(std::move(future.state_)), receipt_(receipt) {}

  bool Valid() const { return state_ != nullptr; }
  FutureStatus Status() const { return State().Status(); }
  bool Done() const { return State().Done(); }

  void Wait() const {
    if (!Done()) state_->Await(TimePoint::max());
  }

  // False if the time ran out first.
  bool WaitFor(Duration timeout) const { return Done() || state_->Await(Deadline(timeout)); }
  bool WaitUntil(TimePoint deadline) const { return Done() || state_->Await(deadline); }

  // Waits, then returns the task's result, or throws what it threw, or a CancelledError. The result
  // is moved out, so unless it is trivially copyable a second Get throws std::logic_error.
  T Get() {
    Wait();
    if (Status() != FutureStatus::kSucceeded) state_->ThrowFailure();
    if constexpr (!std::is_void_v<T>) {
      if constexpr (!std::is_trivially_copyable_v<T>) state_->MarkTaken();
      return std::move(*state_->value);
    }
  }

  // Throws TimeoutError if the time runs out, and leaves the task alone.
  T Get(Duration timeout) {
    if (!WaitFor(timeout)) throw TimeoutError();
    return Get();
  }

  // Completes the future as cancelled; false if it was complete already. A task that has not
  // started never will, and leaves its queue at once. The result of a running one is dropped.
  bool Cancel(IfRunning if_running = IfRunning::kRequestStop) {
    return State().Cancel(if_running == IfRunning::kRequestStop, receipt_);
  }

  // Runs `callback` on the thread that completes the future, or on this one if it is complete.
  // Callbacks run in the order given, and what one throws is reported on stderr.
  void OnDone(Task callback) const { State().OnDone(std::move(callback)); }

  // The future of `function(result)`, which runs where an OnDone callback would. If this future
  // does not succeed, `function` is skipped and the new one ends the same way. Leaves this empty.
  template <typename F>
  auto Then(F function) {
    return Chain(std::move(function), [](auto step) { return step; });
  }

  // As above, on `executor`, which must outlive this future's task. If it refuses, the new future
  // fails with its error. It never waits for room: see Executor::Continue.
  template <typename ExecutorType, typename F>
  auto Then(ExecutorType& executor, F function) {
    return Chain(std::move(function), [&executor]<typename Step>(Step unshared) {
      return [&executor, step = std::make_shared<Step>(std::move(unshared))] {
        if (step->source.Status() != FutureStatus::kSucceeded) return (*step)();
        std::exception_ptr refusal = internal::ErrorOf([&] {
          if constexpr (requires { executor.Continue(Task()); }) {
            executor.Continue(internal::SharedStep<Step>{step});
          } else {
            executor.Execute(internal::SharedStep<Step>{step});
          }
        });
        if (refusal) step->promise.SetException(std::move(refusal));
      };
    });
  }

  // Resumes the coroutine where an OnDone callback would run, with what Get gives.
  auto operator co_await() {
    struct Awaiter {
      bool await_ready() const { return future.Done(); }
      void await_suspend(std::coroutine_handle<> caller) const { future.OnDone(caller); }
      T await_resume() const { return future.Get(); }
      Future& future;
    };
    return Awaiter{*this};
  }

 private:
  friend class Promise<T>;

  struct Releaser {
    void operator()(internal::FutureCore* state) const { state->ReleaseFuture(); }
  };

  explicit Future(internal::FutureState<T>* state) : state_(state) {}

  internal::FutureState<T>& State() const {
    if (state_ == nullptr)
      throw std::logic_error("the future is empty: it was moved from, or never had a task");
    return *state_;
  }

  // `wrap` turns the Continuation into this future's callback.
  template <typename F, typename Wrap>
  auto Chain(F function, Wrap wrap) {
    internal::FutureCore& state = State();
    auto [promise, next] = Promise<internal::ContinuationResult<T, F>>::Make();
    state.OnDone(wrap(
        internal::Continuation<T, F>{std::move(*this), std::move(promise), std::move(function)}));
    return std::move(next);
  }

  std::unique_ptr<internal::FutureState<T>, Releaser> state_;
  internal::Receipt receipt_;
};

// The producing end of a future, for one thread at a time. Completing it leaves it empty, and an
// empty one ignores further completions. Destroying it sooner completes the future as discarded.
template <typename T>
class Promise {
 public:
  static std::pair<Promise, Future<T>> Make() { return Make(new internal::FutureState<T>); }

  // For executors: the two ends of `state`, which they then own.
  static std::pair<Promise, Future<T>> Make(internal::FutureState<T>* state) {
    return {Promise(state), Future<T>(state)};
  }

  Promise() = default;

  // No argument for a Promise<void>.
  template <typename... Arguments>
  void SetValue(Arguments&&... value) {
    if (state_ == nullptr) return;
    state_->value.emplace(std::forward<Arguments>(value)...);
    state_.release()->Finish(FutureStatus::kSucceeded);
  }

  void SetException(std::exception_ptr error) {
    if (state_ == nullptr) return;
    state_->SetError(std::move(error));
    state_.release()->Finish(FutureStatus::kFailed);
  }

  void Drop(DropReason reason) {
    if (state_ == nullptr) return;
    state_.release()->Finish(reason == DropReason::kCancelled   ? FutureStatus::kCancelled
                             : reason == DropReason::kDiscarded ? FutureStatus::kDiscarded
                                                                : FutureStatus::kReturned);
  }

  // Inside a task: calls `function` unless the future is cancelled, and completes the future with
  // what it returns or throws. Meanwhile, cancelling the future asks this task to stop. False if
  // `function` was not called.
  template <typename F>
  bool Fulfil(F& function) {
    if (!Start()) {
      Drop(DropReason::kCancelled);
      return false;
    }
    std::exception_ptr error;
    try {
      if constexpr (std::is_void_v<T>) {
        internal::Call(function, this_task::Token());
        SetValue();
      } else {
        SetValue(internal::Call(function, this_task::Token()));
      }
      return true;
    } catch (...) {
      error = std::current_exception();
    }
    SetException(std::move(error));  // After the handler, so that this thread has let go of it.
    return true;
  }

  // The steps of a task that runs many times. Each returns false if the future was cancelled.
  bool Start() { return state_ != nullptr && state_->Start(this_task::Stop()); }
  bool Rest() { return state_ != nullptr && state_->Rest(); }

 private:
  friend class internal::CoroutineBase<T>;

  struct Abandoner {
    void operator()(internal::FutureCore* state) const { state->Finish(FutureStatus::kDiscarded); }
  };

  explicit Promise(internal::FutureState<T>* state) : state_(state) {}

  std::unique_ptr<internal::FutureState<T>, Abandoner> state_;
};

namespace internal {

// The task behind a future.
template <typename F>
struct Job {
  // What Task and the queue may assume, to go faster.
  static constexpr bool kMovesAsBytes = std::is_trivially_copyable_v<F>;
  static constexpr bool kStartsWithPromise = true;

  void operator()() {
    if (!promise.Fulfil(function)) TellDropped(function, DropReason::kCancelled);
  }

  void Drop(DropReason reason) {
    TellDropped(function, reason);
    promise.Drop(reason);
  }

  Promise<ResultOf<F>> promise;
  [[no_unique_address]] F function;
};

template <typename T>
struct Packaged {
  Task task;
  Future<T> future;
};

template <Runnable F>
Packaged<ResultOf<F>> Package(F&& function) {
  if constexpr (std::same_as<std::decay_t<F>, Task>) {
    if (!function) ThrowEmptyTask();
  }
  auto [promise, future] = Promise<ResultOf<F>>::Make();
  return {Job<std::decay_t<F>>{std::move(promise), std::forward<F>(function)}, std::move(future)};
}

// Unless `source`, which is done, succeeded: empties it, ends `promise` the same way, and is true.
template <typename T, typename Result>
bool PassOnFailure(Future<T>& source, Promise<Result>& promise) {
  const FutureStatus status = source.Status();
  if (status == FutureStatus::kSucceeded) return false;
  if (status == FutureStatus::kFailed) {
    promise.SetException(ErrorOf([&] { Future<T>(std::move(source)).Get(); }));
  } else {
    promise.Drop(DropReasonOf(status));
  }
  return true;
}

// The step that Then adds, which runs once `source` is done.
template <typename T, typename F>
struct Continuation {
  using Result = ContinuationResult<T, F>;

  // The inputs are let go of before the promise is completed. Otherwise this thread might be the
  // last to hold an exception that another has read, which ThreadSanitizer takes for a race.
  void operator()() {
    if (PassOnFailure(source, promise)) return;
    auto apply = [this]() -> Result {
      F once = std::move(function);
      if constexpr (std::is_void_v<T>) {
        return once();
      } else {
        return once(source.Get());
      }
    };
    promise.Fulfil(apply);
  }

  Future<T> source;
  Promise<Result> promise;
  [[no_unique_address]] F function;
};

// A step that runs on an executor. It is shared with whoever launches it, who must still reach the
// promise if the executor throws.
template <typename Step>
struct SharedStep {
  void operator()() const { (*step)(); }
  void Drop(DropReason reason) const { step->promise.Drop(reason); }
  std::shared_ptr<Step> step;
};

template <typename T>
class CoroutineBase {
 public:
  Future<T> get_return_object() { return std::move(ends_.second); }
  std::suspend_never initial_suspend() noexcept { return {}; }
  void unhandled_exception() { error_ = std::current_exception(); }

  // Only here are the coroutine's locals gone, and with them any lock that it held.
  std::suspend_never final_suspend() noexcept {
    if (error_) {
      ends_.first.SetException(std::move(error_));
    } else {
      ends_.first.state_.release()->Finish(FutureStatus::kSucceeded);
    }
    return {};
  }

 protected:
  auto& result() { return ends_.first.state_->value; }

 private:
  std::pair<Promise<T>, Future<T>> ends_ = Promise<T>::Make();
  std::exception_ptr error_;
};

template <typename T>
class CoroutinePromise : public CoroutineBase<T> {
 public:
  void return_value(T value) { this->result().emplace(std::move(value)); }
};

template <>
class CoroutinePromise<void> : public CoroutineBase<void> {
 public:
  void return_void() { result().emplace(); }
};

}  // namespace internal

}  // namespace spool

#endif  // SPOOL_FUTURE_H_
