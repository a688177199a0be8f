#ifndef SPOOL_PROTO_CRON_FIELDS_H_
#define SPOOL_PROTO_CRON_FIELDS_H_

#include <bitset>
#include <string_view>

#include "absl/status/statusor.h"

namespace spool::internal {

// Bit n is set if the field allows the value n.
using CronValues = std::bitset<60>;

// A cron expression as sets of values, which some day of the calendar matches.
struct CronFields {
  CronValues minutes;
  CronValues hours;
  CronValues days;
  CronValues months;
  CronValues weekdays;      // Sunday is 0.
  bool either_day = false;  // A day need match only one of `days` and `weekdays`.
};

absl::StatusOr<CronFields> ParseCronFields(std::string_view expression);

}  // namespace spool::internal

#endif  // SPOOL_PROTO_CRON_FIELDS_H_
