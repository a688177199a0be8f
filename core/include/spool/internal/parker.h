#ifndef SPOOL_INTERNAL_PARKER_H_
#define SPOOL_INTERNAL_PARKER_H_

#include <chrono>
#include <cstdint>

#include "spool/internal/atomic.h"
#include "spool/internal/spin.h"

namespace spool::internal {

// Where one thread sleeps until another has news for it. It holds at most one permit: Unpark gives
// it and Park takes it, so a wake-up that comes first is not lost. It may be destroyed as soon as
// Park has returned true.
class Parker {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;

  // The system call that an Unpark still owes, which is best made once locks are released.
  class Wakeup {
   public:
    Wakeup() = default;
    explicit Wakeup(const Atomic<uint32_t>* word) : word_(word) {}
    void Send() const {
      if (word_ != nullptr) FutexWake(word_, 1);
    }

   private:
    const Atomic<uint32_t>* word_ = nullptr;
  };

  // Waits a few microseconds for the permit, and leaves it for Park to take.
  void Spin() const {
    SpinUntil([this] { return word_.load(std::memory_order_relaxed) == kPermit; });
  }

  // False if `deadline` came before the permit.
  bool Park(TimePoint deadline = TimePoint::max()) {
    uint32_t expected = kEmpty;
    word_.compare_exchange_strong(expected, kAsleep, std::memory_order_relaxed,
                                  std::memory_order_relaxed);
    while (word_.load(std::memory_order_relaxed) == kAsleep &&
           (deadline == TimePoint::max() || std::chrono::steady_clock::now() < deadline)) {
      FutexWait(word_, kAsleep, deadline);
    }
    return word_.exchange(kEmpty, std::memory_order_acquire) == kPermit;  // Pairs with Permit.
  }

  [[nodiscard]] Wakeup Permit() {
    const bool asleep = word_.exchange(kPermit, std::memory_order_release) == kAsleep;
    return asleep ? Wakeup(&word_) : Wakeup();
  }

  void Unpark() { Permit().Send(); }

 private:
  static constexpr uint32_t kEmpty = 0, kPermit = 1, kAsleep = 2;

  Atomic<uint32_t> word_{kEmpty};
};

}  // namespace spool::internal

#endif  // SPOOL_INTERNAL_PARKER_H_
