// What a future and its promise share.

#ifndef SPOOL_INTERNAL_FUTURE_STATE_H_
#define SPOOL_INTERNAL_FUTURE_STATE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <type_traits>
#include <variant>

#include "spool/duration.h"
#include "spool/internal/task_holder.h"
#include "spool/task.h"

namespace spool {

// kSucceeded and all that follow it are final.
enum class FutureStatus : uint8_t {
  kPending,
  kRunning,
  kSucceeded,
  kFailed,
  kCancelled,
  kDiscarded,
  kReturned,
};

namespace internal {

class SpawnedJob;

// For a future that is done, and neither succeeded nor failed.
constexpr DropReason DropReasonOf(FutureStatus status) {
  if (status == FutureStatus::kCancelled) return DropReason::kCancelled;
  return status == FutureStatus::kDiscarded ? DropReason::kDiscarded : DropReason::kReturned;
}

// A base for objects that are quick to allocate if they fit in a cache line.
struct SmallObject {
  static void* operator new(size_t size);
  static void operator delete(void* block, size_t size);
  static void* operator new(size_t size, std::align_val_t align) {
    return ::operator new(size, align);
  }
  static void operator delete(void* block, std::align_val_t align) {
    ::operator delete(block, align);
  }
};

// One word holds the status, the flags and who still owns the state, so that a task that nobody
// is waiting for yet costs two atomic operations in all: one to start and one to finish.
class FutureCore : public SmallObject {
 public:
  FutureCore() = default;
  FutureCore(const FutureCore&) = delete;
  FutureCore& operator=(const FutureCore&) = delete;
  virtual ~FutureCore() = default;

  // The future's side, for any number of threads.

  FutureStatus Status() const { return StatusOf(word_.load(std::memory_order_acquire)); }
  bool Done() const { return Status() >= FutureStatus::kSucceeded; }
  // Waits through the thread's WaitHelper, if it has one. False if `deadline` came first.
  bool Await(TimePoint deadline);
  // Waits with no helping.
  bool Block(TimePoint deadline);
  void OnDone(Task callback);
  // Frees the place that `receipt` names before any callback runs.
  bool Cancel(bool request_stop, Receipt receipt);
  // Throws what the task threw, or a CancelledError.
  [[noreturn]] void ThrowFailure() const;
  // Throws std::logic_error the second time.
  void MarkTaken();
  void ReleaseFuture();
  // The job that will complete this future, if it came from Spawn.
  virtual SpawnedJob* Spawned() const { return nullptr; }

  // The promise's side.

  // From pending to running. False if the future was cancelled.
  bool Start(StopSource& stop);
  // Back to pending, between the runs of a periodic task. False if the future was cancelled.
  bool Rest() { return Advance(FutureStatus::kPending); }
  void SetError(std::exception_ptr error) { error_ = std::move(error); }
  // Completes the future, unless it was cancelled, and gives up the promise's share of the state.
  void Finish(FutureStatus status);

 private:
  struct Callback;

  static constexpr uint32_t kStatusMask = 7;
  static constexpr uint32_t kSleepers = 1 << 3;
  static constexpr uint32_t kLocked = 1 << 4;  // Guards `stop_` and `callbacks_`, and the status.
  static constexpr uint32_t kTaken = 1 << 5;
  static constexpr uint32_t kPromiseGone = 1 << 6;
  static constexpr uint32_t kFutureGone = 1 << 7;
  static constexpr uint32_t kCallbacks = 1 << 8;

  static FutureStatus StatusOf(uint32_t word) { return FutureStatus(word & kStatusMask); }
  static bool IsFinal(uint32_t word) { return StatusOf(word) >= FutureStatus::kSucceeded; }
  static uint32_t With(uint32_t word, FutureStatus status) {
    return (word & ~kStatusMask) | static_cast<uint32_t>(status);
  }

  // Waits until the word is unlocked, replaces it with `change(word)`, and returns the old one.
  template <typename Change>
  uint32_t Transition(Change change);
  void Unlock();
  bool Advance(FutureStatus status);
  static void RunCallbacks(Callback* newest);
  void Release(uint32_t side);

  std::atomic<uint32_t> word_{0};
  StopSource* stop_ = nullptr;
  Callback* callbacks_ = nullptr;
  std::exception_ptr error_;
};

template <typename T>
struct FutureState : FutureCore {
  std::optional<std::conditional_t<std::is_void_v<T>, std::monostate, T>> value;
};

// Lets a thread do something better than sleep while it waits for a future.
class WaitHelper {
 public:
  // Returns once `future` is done, or `deadline` has passed.
  virtual void HelpUntilDone(FutureCore& future, TimePoint deadline) = 0;

 protected:
  ~WaitHelper() = default;
};

inline constinit thread_local WaitHelper* wait_helper = nullptr;

}  // namespace internal

}  // namespace spool

#endif  // SPOOL_INTERNAL_FUTURE_STATE_H_
