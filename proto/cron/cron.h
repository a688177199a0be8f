#ifndef SPOOL_PROTO_CRON_CRON_H_
#define SPOOL_PROTO_CRON_CRON_H_

#include <chrono>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/civil_time.h"
#include "absl/time/time.h"
#include "proto/cron/fields.h"

namespace spool {

// The times at which a cron expression fires in a time zone. Immutable, and cheap to copy.
//
// An expression is `minute hour day-of-month month day-of-week`, or one of @hourly, @daily,
// @midnight, @weekly, @monthly, @yearly and @annually. A field is a list of `*`, `a` or `a-b`, each
// with an optional `/step`. Months and weekdays have English names, and Sunday is 0 or 7. A day
// must match both day fields if one of them starts with `*`, and otherwise either.
//
// When the clocks change, an expression that covers all 24 hours fires whenever the clock shows one
// of its times, so it keeps its rhythm. Any other fires once for each of its times: on the first
// pass if the time is repeated, and at the end of the gap if it is skipped.
class Cron {
 public:
  // `time_zone` is an IANA name, or empty for UTC. INVALID_ARGUMENT names the field at fault, and
  // also covers an expression that can never fire.
  static absl::StatusOr<Cron> Parse(std::string_view expression, std::string_view time_zone);

  // The first firing strictly after `after`. There always is one.
  std::chrono::sys_seconds Next(std::chrono::sys_seconds after) const;

 private:
  Cron(const internal::CronFields& fields, absl::TimeZone zone) : fields_(fields), zone_(zone) {}

  bool FiresOn(absl::CivilDay day) const;
  // The first time on the wall clock, from `time` on, that the fields match.
  absl::CivilMinute FirstMatch(absl::CivilMinute time) const;

  internal::CronFields fields_;
  absl::TimeZone zone_;
};

}  // namespace spool

#endif  // SPOOL_PROTO_CRON_CRON_H_
