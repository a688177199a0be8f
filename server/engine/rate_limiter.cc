#include "server/engine/rate_limiter.h"

#include <algorithm>
#include <chrono>
#include <vector>

namespace spool::server {

namespace {

// Timers are too coarse to space out fast starts one by one, so this much may go together.
constexpr double kBurstSeconds = 0.01;

using Seconds = std::chrono::duration<double>;

}  // namespace

void RateLimiter::SetRate(std::optional<double> rate) {
  const std::lock_guard lock(mutex_);
  if (rate == rate_) return;
  Refill();
  if (!rate_) tokens_ = 1;
  rate_ = rate;
  limited_ = rate.has_value();
  context_.CancelTimer(std::exchange(timer_, {}));
  Arm();
}

bool RateLimiter::backed_up() {
  if (!limited()) return false;
  const std::lock_guard lock(mutex_);
  return !waiting_.empty();
}

bool RateLimiter::TryStart(Rank task, std::function<void()> requeue) {
  const std::lock_guard lock(mutex_);
  const bool its_turn = requeued_.erase(task) > 0;
  if (!rate_) return true;
  Refill();
  const bool starts =
      its_turn ? tokens_ >= 1
               : waiting_.empty() && tokens_ >= 1 + static_cast<double>(requeued_.size());
  if (starts) {
    --tokens_;
  } else {
    waiting_.emplace(task, std::move(requeue));
  }
  Arm();
  return starts;
}

void RateLimiter::Forget(Rank task) {
  const std::lock_guard lock(mutex_);
  waiting_.erase(task);
  if (requeued_.erase(task) > 0) Arm();
}

void RateLimiter::Requeue() {
  std::vector<std::function<void()>> due;
  {
    const std::lock_guard lock(mutex_);
    timer_ = {};
    Refill();
    while (!waiting_.empty() && (!rate_ || tokens_ >= 1 + static_cast<double>(requeued_.size()))) {
      auto next = waiting_.extract(waiting_.begin());
      requeued_.insert(next.key());
      due.push_back(std::move(next.mapped()));
    }
    Arm();
  }
  for (const auto& requeue : due) requeue();
}

double RateLimiter::Capacity() const { return std::max(1.0, rate_.value_or(0) * kBurstSeconds); }

void RateLimiter::Refill() {
  const TimePoint now = context_.clock().Now();
  const Seconds elapsed = now - std::exchange(refilled_, now);
  tokens_ = std::min(Capacity(), tokens_ + elapsed.count() * rate_.value_or(0));
}

void RateLimiter::Arm() {
  if (timer_ || waiting_.empty()) return;
  const double needed = 1 + static_cast<double>(requeued_.size());
  // Then no wait would be long enough, and it is for a requeued task to start or be forgotten.
  if (rate_ && needed > Capacity()) return;
  const Seconds wait(rate_ ? std::max(0.0, needed - tokens_) / *rate_ : 0);
  timer_ = context_.After(std::chrono::ceil<Micros>(wait), [weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->Requeue();
  });
}

}  // namespace spool::server
