#include "spool/future.h"

#include <climits>
#include <deque>
#include <string>
#include <string_view>
#include <thread>

#include "core/src/report.h"
#include "spool/internal/atomic.h"
#include "spool/internal/spin.h"

namespace spool {

namespace {

const char* Describe(DropReason reason) {
  if (reason == DropReason::kCancelled) return "the task was cancelled";
  if (reason == DropReason::kDiscarded) return "the task was discarded without running";
  return "the task was handed back by ShutdownNow and never ran";
}

const char* Describe(StopReason reason) {
  if (reason == StopReason::kTimedOut) return "the task was stopped because it timed out";
  if (reason == StopReason::kShutdown) return "the task was stopped by ShutdownNow";
  return Describe(DropReason::kCancelled);
}

constexpr std::string_view kWhere = "a future's callback";

constinit thread_local std::deque<Task>* postponed = nullptr;

// False if no callback waits for its turn on this thread.
bool RunPostponed() {
  if (postponed == nullptr || postponed->empty()) return false;
  Task callback = std::move(postponed->front());
  postponed->pop_front();
  internal::CallAndReport(kWhere, callback);
  return true;
}

// A callback may complete a future that has callbacks of its own. Past a depth they take turns
// instead of nesting, so that a chain of any length fits on the stack.
void RunCallback(Task callback) {
  constexpr int kMaxDepth = 32;
  thread_local int depth = 0;

  if (postponed != nullptr) return postponed->push_back(std::move(callback));
  if (++depth < kMaxDepth) {
    internal::CallAndReport(kWhere, callback);
  } else {
    std::deque<Task> turns;
    postponed = &turns;
    turns.push_back(std::move(callback));
    while (RunPostponed()) {
    }
    postponed = nullptr;
  }
  --depth;
}

}  // namespace

CancelledError::CancelledError(DropReason reason)
    : runtime_error(Describe(reason)), reason_(reason) {}

CancelledError::CancelledError(StopReason reason)
    : runtime_error(Describe(reason)), stop_reason_(reason) {}

namespace internal {

struct FutureCore::Callback : SmallObject {
  Task task;
  Callback* next;
};

template <typename Change>
uint32_t FutureCore::Transition(Change change) {
  uint32_t word = word_.load(std::memory_order_relaxed);
  while (true) {
    if ((word & kLocked) != 0) [[unlikely]] {
      std::this_thread::yield();
      word = word_.load(std::memory_order_relaxed);
    } else if (word_.compare_exchange_weak(word, change(word), std::memory_order_acq_rel,
                                           std::memory_order_relaxed)) {
      return word;
    }
  }
}

void FutureCore::Unlock() { word_.fetch_and(~kLocked, std::memory_order_release); }

void FutureCore::RunCallbacks(Callback* newest) {
  Callback* oldest = nullptr;
  while (newest != nullptr) oldest = std::exchange(newest, std::exchange(newest->next, oldest));
  while (oldest != nullptr) {
    const std::unique_ptr<Callback> callback(std::exchange(oldest, oldest->next));
    RunCallback(std::move(callback->task));
  }
}

bool FutureCore::Await(TimePoint deadline) {
  while (RunPostponed()) {  // One of them may be what completes this future.
    if (Done()) return true;
  }
  if (wait_helper == nullptr) return Block(deadline);
  wait_helper->HelpUntilDone(*this, deadline);
  return Done();
}

bool FutureCore::Block(TimePoint deadline) {
  const auto late = [deadline] {
    return deadline != TimePoint::max() && std::chrono::steady_clock::now() >= deadline;
  };
  if (late()) return Done();
  if (SpinUntil([this] { return Done(); })) return true;
  while (true) {
    const uint32_t word = word_.fetch_or(kSleepers, std::memory_order_acquire) | kSleepers;
    if (IsFinal(word) || late()) return IsFinal(word);
    FutexWait(word_, word, deadline);
  }
}

void FutureCore::OnDone(Task callback) {
  if (!callback) throw std::invalid_argument("the callback is empty");
  if (Done()) return RunCallback(std::move(callback));
  auto node = std::make_unique<Callback>(Callback{{}, std::move(callback), nullptr});
  if (IsFinal(Transition([](uint32_t w) { return IsFinal(w) ? w : w | kLocked | kCallbacks; }))) {
    return RunCallback(std::move(node->task));
  }
  node->next = callbacks_;
  callbacks_ = node.release();
  Unlock();
}

bool FutureCore::Cancel(bool request_stop, Receipt receipt) {
  const auto must_stop = [request_stop](uint32_t word) {
    return request_stop && StatusOf(word) == FutureStatus::kRunning;
  };
  const uint32_t old = Transition([&](uint32_t w) {
    return IsFinal(w) ? w : With(w, FutureStatus::kCancelled) | (must_stop(w) ? kLocked : 0);
  });
  if (IsFinal(old)) return false;
  Callback* const callbacks = callbacks_;
  if (must_stop(old)) {
    // The lock keeps the task from finishing, so the request cannot reach the worker's next one.
    stop_->RequestStop(StopReason::kCancelled);
    Unlock();
  }
  if ((old & kSleepers) != 0) FutexWake(&word_, INT_MAX);
  receipt.Withdraw();
  RunCallbacks(callbacks);
  return true;
}

void FutureCore::ThrowFailure() const {
  const FutureStatus status = Status();
  if (status == FutureStatus::kFailed) std::rethrow_exception(error_);
  throw CancelledError(DropReasonOf(status));
}

void FutureCore::MarkTaken() {
  if ((word_.fetch_or(kTaken, std::memory_order_relaxed) & kTaken) != 0) {
    throw std::logic_error("the future's result was taken by an earlier Get");
  }
}

void FutureCore::ReleaseFuture() { Release(kFutureGone); }

void FutureCore::Release(uint32_t side) {
  const uint32_t other = side ^ (kFutureGone | kPromiseGone);
  if ((word_.load(std::memory_order_acquire) & other) != 0 ||
      (word_.fetch_or(side, std::memory_order_acq_rel) & other) != 0) {
    delete this;
  }
}

bool FutureCore::Start(StopSource& stop) {
  stop_ = &stop;  // Cancel reads it only once the status says running.
  return Advance(FutureStatus::kRunning);
}

bool FutureCore::Advance(FutureStatus status) {
  return !IsFinal(Transition([status](uint32_t w) { return IsFinal(w) ? w : With(w, status); }));
}

void FutureCore::Finish(FutureStatus status) {
  const uint32_t old = Transition([status](uint32_t w) {
    if (IsFinal(w)) return w | kPromiseGone;
    return With(w, status) | ((w & kCallbacks) != 0 ? 0 : kPromiseGone);
  });
  // Unless there are callbacks to fetch, the future's side may have deleted the state by now.
  if (!IsFinal(old) && (old & kSleepers) != 0) FutexWake(&word_, INT_MAX);
  if (!IsFinal(old) && (old & kCallbacks) != 0) {
    Callback* const callbacks = callbacks_;
    Release(kPromiseGone);
    RunCallbacks(callbacks);
  } else if ((old & kFutureGone) != 0) {
    delete this;
  }
}

}  // namespace internal

}  // namespace spool
