// The time that timers, keep-alives and statistics go by. Tests inject a ManualClock.

#ifndef SPOOL_CLOCK_H_
#define SPOOL_CLOCK_H_

#include <atomic>
#include <mutex>
#include <vector>

#include "spool/duration.h"
#include "spool/internal/parker.h"

namespace spool {

// A clock must outlive whatever it is given to.
class Clock {
 public:
  // The monotonic clock.
  static Clock& Real();

  virtual ~Clock() = default;

  virtual TimePoint Now() = 0;

  // Parks until this clock reads `deadline` at the latest.
  virtual void Park(internal::Parker& parker, TimePoint deadline) = 0;
};

// Stands still until it is advanced. Thread-safe.
class ManualClock final : public Clock {
 public:
  TimePoint Now() override { return now_.load(); }
  void Park(internal::Parker& parker, TimePoint deadline) override;

  // Wakes the threads that sleep on this clock, and does not wait for what they then do.
  void Advance(Duration step);

 private:
  std::mutex mutex_;
  std::atomic<TimePoint> now_{};  // Written under `mutex_`.
  std::vector<internal::Parker*> sleepers_;
};

}  // namespace spool

#endif  // SPOOL_CLOCK_H_
