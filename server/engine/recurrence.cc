#include "server/engine/recurrence.h"

#include <algorithm>
#include <chrono>

#include "server/engine/refusal.h"
#include "server/status_macros.h"

namespace spool::server {

namespace {

// Missed firings are counted one by one, and only this far: over two months of one a minute.
constexpr uint64_t kMostCounted = 100'000;

}  // namespace

absl::StatusOr<Recurrence> Recurrence::Of(const ScheduleSettings& settings) {
  Recurrence recurrence;
  recurrence.repeat_ = settings.repeat;
  if (settings.repeat == Repeat::kCron) {
    if (settings.initial_delay != Micros::zero()) {
      return Refuse(Reason::kInvalid, "initial_delay has no meaning for a cron schedule");
    }
    SPOOL_ASSIGN_OR_RETURN(recurrence.cron_, Cron::Parse(settings.cron, settings.time_zone));
    return recurrence;
  }
  if (settings.period < std::chrono::milliseconds(1)) {
    return Refuse(Reason::kInvalid,
                  "a schedule needs a cron expression, or a fixed rate or delay of 1ms or more");
  }
  if (!settings.time_zone.empty()) {
    return Refuse(Reason::kInvalid, "time_zone has a meaning only for a cron schedule");
  }
  SPOOL_RETURN_IF_ERROR(CheckDuration("a schedule's period", settings.period));
  SPOOL_RETURN_IF_ERROR(CheckDuration("initial_delay", settings.initial_delay));
  recurrence.period_ = settings.period;
  recurrence.initial_delay_ = settings.initial_delay;
  return recurrence;
}

WallTime Recurrence::First(WallTime now) const {
  return repeat_ == Repeat::kCron ? NextFiring(now) : now + initial_delay_;
}

Recurrence::Next Recurrence::After(WallTime due, WallTime submitted, WallTime finished) const {
  if (repeat_ == Repeat::kFixedDelay) return {.due = std::max(finished, due) + period_};
  if (repeat_ == Repeat::kFixedRate) {
    const int64_t periods =
        std::max({int64_t{1}, (submitted - due) / period_ + 1, (finished - due) / period_});
    return {.due = due + periods * period_, .missed = static_cast<uint64_t>(periods - 1)};
  }
  Next next{.due = NextFiring(due)};
  for (WallTime following = NextFiring(next.due); next.due <= submitted || following <= finished;
       following = NextFiring(following)) {
    next.due = following;
    if (++next.missed == kMostCounted) return {NextFiring(finished), next.missed};
  }
  return next;
}

WallTime Recurrence::NextFiring(WallTime after) const {
  return cron_.value().Next(std::chrono::floor<std::chrono::seconds>(after));
}

}  // namespace spool::server
