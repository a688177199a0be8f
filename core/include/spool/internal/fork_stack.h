// The part of a worker's deque that Fork and Join reach inline: no lock, fence or allocation.
// core/src/fork_join/work_deque.h explains how it works with the part that thieves use.

#ifndef SPOOL_INTERNAL_FORK_STACK_H_
#define SPOOL_INTERNAL_FORK_STACK_H_

#include <cstdint>

#include "spool/internal/atomic.h"

namespace spool::internal {

class WorkDeque;

// Work that another worker may take. It lives where its maker put it, and deques only link it.
struct ForkJob {
  // What a job needs once thieves can see it. Most jobs never get that far.
  struct Shared {
    Plain<WorkDeque*> home;
    Plain<uint64_t> serial;  // grows with each batch of jobs that `home` shares
    Plain<ForkJob*> older = nullptr;
    Plain<ForkJob*> newer = nullptr;
    // Set under the lock of `home` when the job is taken: who runs it, and the serial from which
    // the runner's jobs descend from this one.
    Plain<WorkDeque*> runner = nullptr;
    Plain<uint64_t> first_child = 0;
    Atomic<uint32_t> done = 0;
    void (*release)(ForkJob&) = nullptr;  // called after `done`, for a job that no scope owns
  };

  explicit ForkJob(void (*function)(ForkJob&)) : run(function) {}
  ForkJob(const ForkJob&) = delete;
  ForkJob& operator=(const ForkJob&) = delete;
  ~ForkJob() {}  // NOLINT(modernize-use-equals-default): the union rules that out under the model

  // For a shared job. Once it is true, what the job did is visible.
  bool Done() const { return shared.done.load(std::memory_order_acquire) != 0; }

  void (*run)(ForkJob&);  // must not throw
  Plain<ForkJob*> below;  // set by ForkStack::Push
  union {
    Shared shared;  // constructed when the job is shared
  };
};

// A thread's newest forks, linked through the forks themselves, so it has no capacity to exceed.
class ForkStack {
 public:
  // Always pushes. False if the caller must go on to WorkDeque::Share: a thief is asking, the
  // thread has no deque, or its call stack is nearly used up.
  [[nodiscard]] bool Push(ForkJob& job) {
    job.below = top_.load(std::memory_order_relaxed);
    top_.store(&job, std::memory_order_release);  // pairs with WorkDeque::Force
    LightFence();
    char depth_probe;  // only its address matters
    return reinterpret_cast<uintptr_t>(&depth_probe) > limit_.load(std::memory_order_relaxed);
  }

  // True if `job` was on top and no thief can have it. Otherwise see WorkDeque::Claim.
  [[nodiscard]] bool TryPop(ForkJob& job) {
    if (top_.load(std::memory_order_relaxed) != &job) [[unlikely]] {
      return false;
    }
    top_.store(job.below, std::memory_order_relaxed);
    LightFence();
    if (limit_.load(std::memory_order_relaxed) != kAlarm) [[likely]] {
      return true;
    }
    top_.store(&job, std::memory_order_relaxed);
    return false;
  }

  bool empty() const { return top_.load(std::memory_order_relaxed) == nullptr; }

  // Takes back the last push of a thread that has no deque.
  void Clear() { top_.store(nullptr, std::memory_order_relaxed); }

 private:
  friend class WorkDeque;

  static constexpr uintptr_t kAlarm = UINTPTR_MAX;

  Atomic<ForkJob*> top_ = nullptr;
  // The lowest address that the call stack may reach, or kAlarm, so one comparison checks both.
  Atomic<uintptr_t> limit_ = kAlarm;
};

}  // namespace spool::internal

#endif  // SPOOL_INTERNAL_FORK_STACK_H_
