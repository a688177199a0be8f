#ifndef SPOOL_TASK_H_
#define SPOOL_TASK_H_

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <new>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "spool/stop_token.h"

namespace spool {

// Why an accepted task will never run.
enum class DropReason : uint8_t {
  kCancelled,
  kDiscarded,  // By the discard or the discard-oldest policy.
  kReturned,   // Handed back by ShutdownNow, and not run by whoever received it.
};

// What a pool can run: `f()` or `f(StopToken)`.
template <typename F>
concept Runnable = std::invocable<std::decay_t<F>&> || std::invocable<std::decay_t<F>&, StopToken>;

namespace internal {

class TaskSlot;

[[noreturn]] inline void ThrowEmptyTask() {
  throw std::invalid_argument("the task is empty: it has run, or was moved from");
}

template <typename F>
decltype(auto) Call(F& function, StopToken stop) {
  if constexpr (std::invocable<F&, StopToken>) {
    return std::invoke(function, stop);
  } else {
    return std::invoke(function);
  }
}

template <typename F>
void TellDropped(F& function, DropReason reason) {
  if constexpr (requires { function.Drop(reason); }) function.Drop(reason);
}

}  // namespace internal

template <Runnable F>
using ResultOf =
    std::decay_t<decltype(internal::Call(std::declval<std::decay_t<F>&>(), StopToken()))>;

// A move-only callable that runs at most once. Up to kInlineBytes of it cost no allocation.
//
// If the callable has a member `void Drop(DropReason)`, an accepted task that will never run gets
// exactly one call of it, with no lock of the pool held. Drop must not throw. A task that a pool
// refused is left with the caller, and destroying it calls nothing.
class Task {
 public:
  static constexpr size_t kInlineBytes = 48;

  Task() = default;

  template <typename F>
    requires(!std::same_as<std::decay_t<F>, Task> && Runnable<F>)
  Task(F&& function) {  // NOLINT(google-explicit-constructor,
                        // bugprone-forwarding-reference-overload)
    using Stored = std::decay_t<F>;
    if constexpr (kFitsInline<Stored>) {
      Emplace<Stored>(std::forward<F>(function));
    } else {
      Emplace<Boxed<Stored>>(std::make_unique<Stored>(std::forward<F>(function)));
    }
  }

  Task(Task&& other) noexcept { TakeFrom(other); }

  Task& operator=(Task&& other) noexcept {
    if (this != &other) {
      Clear();
      TakeFrom(other);
    }
    return *this;
  }

  ~Task() { Clear(); }

  explicit operator bool() const { return ops_ != nullptr; }

  // Runs the callable on this thread and destroys it, which leaves the task empty. What it throws
  // reaches the caller. The task must not be empty.
  void Run(StopSource& stop) {
    const internal::StopScope scope(stop);
    std::exchange(ops_, nullptr)->run(storage_, stop.Token());
  }

  void Run() {
    StopSource stop;
    Run(stop);
  }

  // As Run, but as part of the calling task if there is one, whose stop requests then reach it.
  // Throws std::invalid_argument if the task is empty.
  void operator()() {
    if (ops_ == nullptr) internal::ThrowEmptyTask();
    if (internal::current_stop == nullptr) return Run();
    Run(this_task::Stop());
  }

  // Tells the callable that it will never run, and destroys it. Does nothing to an empty task.
  void Drop(DropReason reason) noexcept {
    if (ops_ != nullptr) std::exchange(ops_, nullptr)->drop(storage_, reason);
  }

 private:
  friend class internal::TaskSlot;

  struct Ops {
    void (*run)(void*, StopToken);
    void (*drop)(void*, DropReason);
    void (*destroy)(void*);
    void (*relocate)(void* from, void* to);  // Null where copying the bytes does it.
    bool starts_with_promise;
  };

  template <typename F>
  static constexpr bool kFitsInline = sizeof(F) <= kInlineBytes && alignof(F) <= alignof(void*) &&
                                      std::is_nothrow_move_constructible_v<F>;

  template <typename F>
  struct Boxed {
    void operator()(StopToken stop) { static_cast<void>(internal::Call(*function, stop)); }
    void Drop(DropReason reason) { internal::TellDropped(*function, reason); }
    std::unique_ptr<F> function;
  };

  // Destroys the callable however the scope is left.
  template <typename F>
  struct Consumed {
    explicit Consumed(void* storage) : function(*std::launder(static_cast<F*>(storage))) {}
    ~Consumed() { function.~F(); }
    F& function;
  };

  template <typename F>
  static void Relocate(void* from, void* to) {
    ::new (to) F(std::move(Consumed<F>(from).function));
  }

  template <typename F>
  static constexpr Ops kOps = {
      .run =
          [](void* f, StopToken stop) {
            static_cast<void>(internal::Call(Consumed<F>(f).function, stop));
          },
      .drop = [](void* f, DropReason why) { internal::TellDropped(Consumed<F>(f).function, why); },
      .destroy = [](void* f) { const Consumed<F> consumed(f); },
      .relocate = std::is_trivially_copyable_v<F> || requires {requires F::kMovesAsBytes;
} ? nullptr : &Relocate<F>, .starts_with_promise = requires { F::kStartsWithPromise; },
};  // namespace spool

template <typename F, typename Argument>
void Emplace(Argument&& argument) {
  ::new (storage_) F(std::forward<Argument>(argument));
  ops_ = &kOps<F>;
}

void TakeFrom(Task& other) {
  RelocateFrom(other);
  other.ops_ = nullptr;
}

void RelocateFrom(Task& other) {
  ops_ = other.ops_;
  if (ops_ == nullptr) return;
  if (ops_->relocate != nullptr) {
    ops_->relocate(other.storage_, storage_);
  } else {
// The bytes past the end of the callable are indeterminate, and are copied but never read.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
    std::memcpy(storage_, other.storage_, kInlineBytes);
#pragma GCC diagnostic pop
  }
}

void Clear() {
  if (ops_ != nullptr) std::exchange(ops_, nullptr)->destroy(storage_);
}

alignas(void*) std::byte storage_[kInlineBytes];
const Ops* ops_ = nullptr;
}
;

}  // namespace spool

#endif  // SPOOL_TASK_H_
