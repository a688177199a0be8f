#include "spool/stop_token.h"

#include <climits>

#include "spool/internal/atomic.h"

namespace spool {

bool StopToken::SleepFor(Duration duration) const {
  static constexpr std::atomic<uint32_t> kNever{0};
  const TimePoint deadline = Deadline(duration);
  while (!StopRequested()) {
    if (std::chrono::steady_clock::now() >= deadline) return true;
    internal::FutexWait(reason_ != nullptr ? *reason_ : kNever, 0, deadline);
  }
  return false;
}

void StopSource::RequestStop(StopReason reason) {
  // Read first, as the source may go once its task has seen the request.
  internal::StopRelay* const relay = internal::StopRelay::Of(*this);
  uint32_t none = 0;
  if (reason_.compare_exchange_strong(none, static_cast<uint32_t>(reason))) {
    internal::FutexWake(&reason_, INT_MAX);
    if (relay != nullptr) relay->OnStop(reason);
  }
}

}  // namespace spool
