// What every Fork does the same way, whatever its function.

#ifndef SPOOL_INTERNAL_SCOPED_JOB_H_
#define SPOOL_INTERNAL_SCOPED_JOB_H_

#include <exception>
#include <memory>
#include <type_traits>
#include <variant>

#include "spool/internal/fork_stack.h"
#include "spool/stop_token.h"
#include "spool/task.h"

namespace spool::internal {

// The model keeps each access to one instruction, in a shared library too.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local ForkStack fork_stack;

template <typename F>
using ValueOf = std::conditional_t<std::is_void_v<ResultOf<F>>, std::monostate, ResultOf<F>>;

template <typename F>
ValueOf<F> CallForValue(F& function) {
  if constexpr (std::is_void_v<ResultOf<F>>) {
    Call(function, this_task::Token());
    return {};
  } else {
    return Call(function, this_task::Token());
  }
}

struct Destroy {
  void operator()(auto* object) const { std::destroy_at(object); }
};

class ScopedJob : public ForkJob {
 public:
  bool Cancel();
  bool Done();

 protected:
  // Marking the join at its end lets the compiler drop the test in Fork's destructor.
  class JoinedAtExit {
   public:
    explicit JoinedAtExit(ScopedJob& job) : job_(job) {}
    JoinedAtExit(const JoinedAtExit&) = delete;
    JoinedAtExit& operator=(const JoinedAtExit&) = delete;
    ~JoinedAtExit() { job_.run = nullptr; }

   private:
    ScopedJob& job_;
  };

  explicit ScopedJob(void (*function)(ForkJob&)) : ForkJob(function), stop_(current_stop) {}
  ~ScopedJob() {}  // NOLINT(modernize-use-equals-default): the union rules that out

  bool joined() const { return run == nullptr; }
  StopToken token() const {
    if (stop_ == nullptr) __builtin_unreachable();  // spares each join the token's own test
    return stop_->Token();
  }

  void Push() {
    if (!fork_stack.Push(*this)) [[unlikely]] {
      Share();
    }
  }

  bool TryTakeBack() { return fork_stack.TryPop(*this); }

  void ThrowIfStopped() const {
    if (token().StopRequested()) [[unlikely]] {
      ThrowSkipped();
    }
  }

  // Calls `compute` in the context of the task that forked, and keeps what it throws.
  template <typename F>
  void Capture(F compute) {
    const StopScope scope(*stop_);
    std::construct_at(&error_);
    try {
      ThrowIfStopped();
      compute();
    } catch (...) {
      error_ = std::current_exception();
    }
  }

  // The join of a job that TryTakeBack did not get. Throws what Capture kept.
  void AwaitAndRethrow();

  // Within the handler of what a destructor's join threw.
  static void ReportUnjoined();

 private:
  [[noreturn]] void ThrowSkipped() const;
  [[gnu::cold]] void Share();
  void SubmitToCommonPool();

  StopSource* stop_;  // null only outside a task, until a worker runs the job
  union {
    std::exception_ptr error_;  // lives from Capture to the join
  };
};

}  // namespace spool::internal

#endif  // SPOOL_INTERNAL_SCOPED_JOB_H_
