#ifndef SPOOL_CORE_SRC_SPIN_LOCK_H_
#define SPOOL_CORE_SRC_SPIN_LOCK_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "spool/internal/atomic.h"
#include "spool/internal/spin.h"

namespace spool::internal {

// A Lockable for the library's hottest sections, which last a few instructions. Where Mutex needs a
// second atomic operation to learn whom to wake, this unlocks with a plain store and wakes nobody.
// A waiter that outlasts its spin has met a holder that lost its CPU, and naps to let it run.
class SpinLock {
 public:
  bool try_lock() {
    return held_.exchange(1, std::memory_order_acquire) == 0;
  }  // Pairs with unlock.

  void lock() {
    if (!try_lock()) [[unlikely]]
      LockContended();
  }

  void unlock() { held_.store(0, std::memory_order_release); }

 private:
  static constexpr std::chrono::microseconds kFirstNap{20}, kLongestNap{1000};

  [[gnu::noinline]] void LockContended() {
    for (auto nap = kFirstNap; !SpinUntil([this] { return try_lock(); });
         nap = std::min(2 * nap, kLongestNap)) {
      FutexWait(held_, 1, std::chrono::steady_clock::now() + nap);
    }
  }

  Atomic<uint32_t> held_{0};
};

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_SPIN_LOCK_H_
