#ifndef SPOOL_INTERNAL_MUTEX_H_
#define SPOOL_INTERNAL_MUTEX_H_

#include <cstdint>

#include "spool/internal/atomic.h"
#include "spool/internal/spin.h"

namespace spool::internal {

// A Lockable for short critical sections: it spins briefly, then sleeps on a futex. Not fair and
// not recursive. It may be destroyed as soon as it is unlocked.
class Mutex {
 public:
  bool try_lock() {
    uint32_t expected = kFree;
    // Acquire, here and below, pairs with unlock.
    return word_.compare_exchange_strong(expected, kHeld, std::memory_order_acquire,
                                         std::memory_order_relaxed);
  }

  void lock() {
    if (!try_lock()) [[unlikely]]
      LockContended();
  }

  void unlock() {
    if (word_.exchange(kFree, std::memory_order_release) == kSleptOn) [[unlikely]] {
      FutexWake(&word_, 1);
    }
  }

 private:
  static constexpr uint32_t kFree = 0, kHeld = 1, kSleptOn = 2;

  [[gnu::noinline]] void LockContended() {
    if (SpinUntil([this] { return try_lock(); })) return;
    while (word_.exchange(kSleptOn, std::memory_order_acquire) != kFree) FutexWait(word_, kSleptOn);
  }

  Atomic<uint32_t> word_{kFree};
};

}  // namespace spool::internal

#endif  // SPOOL_INTERNAL_MUTEX_H_
