// When a schedule's runs are due.

#ifndef SPOOL_SERVER_ENGINE_RECURRENCE_H_
#define SPOOL_SERVER_ENGINE_RECURRENCE_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "proto/cron/cron.h"
#include "server/engine/schedule_info.h"
#include "server/engine/wall_clock.h"

namespace spool::server {

class Recurrence {
 public:
  static absl::StatusOr<Recurrence> Of(const ScheduleSettings& settings);

  WallTime First(WallTime now) const;

  struct Next {
    WallTime due;
    uint64_t missed = 0;  // Times that were skipped on the way to it.
  };

  // The run after the one that was due at `due`. A late run stands for all the times before it was
  // submitted, and of those that passed while it ran, the last is made up at once. The answer is
  // later than `due` even if the time of day was set back, since it is part of a request id.
  Next After(WallTime due, WallTime submitted, WallTime finished) const;

 private:
  WallTime NextFiring(WallTime after) const;

  Repeat repeat_ = Repeat::kFixedRate;
  Micros period_{};
  Micros initial_delay_{};
  std::optional<Cron> cron_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_RECURRENCE_H_
