// Spool's stand-in for Java's interruption: a request to stop that a task can poll or sleep on.

#ifndef SPOOL_STOP_TOKEN_H_
#define SPOOL_STOP_TOKEN_H_

#include <atomic>
#include <cstdint>
#include <utility>

#include "spool/duration.h"

namespace spool {

enum class StopReason : uint8_t { kNone, kCancelled, kTimedOut, kShutdown };

// A view of a StopSource, as cheap as a pointer. The one that a task is given is valid until that
// task returns. A default token never stops.
class StopToken {
 public:
  StopToken() = default;

  bool StopRequested() const { return Reason() != StopReason::kNone; }

  StopReason Reason() const {
    if (reason_ == nullptr) return StopReason::kNone;
    return static_cast<StopReason>(reason_->load(std::memory_order_acquire));
  }

  // False if a stop request came first, or cut the sleep short.
  bool SleepFor(Duration duration) const;

 private:
  friend class StopSource;
  explicit StopToken(const std::atomic<uint32_t>* reason) : reason_(reason) {}

  const std::atomic<uint32_t>* reason_ = nullptr;
};

class StopSource;

namespace internal {

// Passes a source's stop request on to other sources. It outlives the source.
class StopRelay {
 public:
  virtual void OnStop(StopReason reason) = 0;

  // Makes this the relay of `source`, for any thread to find.
  void Serve(StopSource& source);
  static StopRelay* Of(const StopSource& source);

 protected:
  ~StopRelay() = default;
};

}  // namespace internal

class StopSource {
 public:
  // From any thread. The first reason wins.
  void RequestStop(StopReason reason);

  StopToken Token() const { return StopToken(&reason_); }

  // Readies the source for another task, once nobody uses it for the last one.
  void Reset() { reason_.store(0, std::memory_order_relaxed); }

 private:
  friend class internal::StopRelay;

  std::atomic<uint32_t> reason_{0};
  std::atomic<internal::StopRelay*> relay_{nullptr};
};

namespace internal {

inline void StopRelay::Serve(StopSource& source) {
  source.relay_.store(this, std::memory_order_release);
}

inline StopRelay* StopRelay::Of(const StopSource& source) {
  return source.relay_.load(std::memory_order_acquire);
}

inline constinit thread_local StopSource* current_stop = nullptr;

// Makes `source` what this_task::Stop() returns, for as long as the scope lasts.
class StopScope {
 public:
  explicit StopScope(StopSource& source) : outer_(std::exchange(current_stop, &source)) {}
  StopScope(const StopScope&) = delete;
  StopScope& operator=(const StopScope&) = delete;
  ~StopScope() { current_stop = outer_; }

 private:
  StopSource* outer_;
};

}  // namespace internal

namespace this_task {

// The source behind the running task's token; only a task may call this. Any thread may use the
// source until the task returns. A request reaches that task and its forks, and never the
// worker's next task.
inline StopSource& Stop() { return *internal::current_stop; }

// The running task's token. Outside a task, one that never stops.
inline StopToken Token() {
  return internal::current_stop != nullptr ? Stop().Token() : StopToken();
}

}  // namespace this_task

}  // namespace spool

#endif  // SPOOL_STOP_TOKEN_H_
