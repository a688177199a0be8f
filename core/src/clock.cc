#include "spool/clock.h"

namespace spool {

namespace {

class RealClock final : public Clock {
 public:
  TimePoint Now() override { return std::chrono::steady_clock::now(); }
  void Park(internal::Parker& parker, TimePoint deadline) override { parker.Park(deadline); }
};

}  // namespace

Clock& Clock::Real() {
  static auto* const clock = new RealClock;  // Never destroyed: static pools use it during exit.
  return *clock;
}

void ManualClock::Park(internal::Parker& parker, TimePoint deadline) {
  {
    const std::lock_guard lock(mutex_);
    if (Now() >= deadline) return;
    sleepers_.push_back(&parker);
  }
  parker.Park();
  const std::lock_guard lock(mutex_);
  std::erase(sleepers_, &parker);
}

void ManualClock::Advance(Duration step) {
  const std::lock_guard lock(mutex_);
  now_.store(After(Now(), step));
  for (internal::Parker* sleeper : sleepers_) sleeper->Unpark();
}

}  // namespace spool
