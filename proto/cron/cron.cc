#include "proto/cron/cron.h"

#include <algorithm>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace spool {
namespace {

constexpr size_t kMaxZoneLength = 64;
constexpr size_t kHoursInDay = 24;

// Abseil would also open a path, and files such as `localtime` that differ between machines. No
// IANA name has a dot, and each starts with a capital.
bool IsSpelledLikeZone(std::string_view name) {
  return name.size() <= kMaxZoneLength && absl::ascii_isupper(name.front()) &&
         std::ranges::all_of(name, [](char c) {
           return absl::ascii_isalnum(c) || c == '/' || c == '_' || c == '-' || c == '+';
         });
}

absl::StatusOr<absl::TimeZone> LoadZone(std::string_view name) {
  absl::TimeZone zone = absl::UTCTimeZone();
  if (name.empty() || (IsSpelledLikeZone(name) && absl::LoadTimeZone(std::string(name), &zone))) {
    return zone;
  }
  return absl::InvalidArgumentError(absl::StrCat(
      "unknown time zone '", absl::CHexEscape(std::string(name.substr(0, kMaxZoneLength))),
      "': give an IANA name with its capitals, such as Europe/Berlin or UTC (the names come from "
      "the tzdata package)"));
}

}  // namespace

absl::StatusOr<Cron> Cron::Parse(std::string_view expression, std::string_view time_zone) {
  const absl::StatusOr<internal::CronFields> fields = internal::ParseCronFields(expression);
  if (!fields.ok()) return fields.status();
  const absl::StatusOr<absl::TimeZone> zone = LoadZone(time_zone);
  if (!zone.ok()) return zone.status();
  return Cron(*fields, *zone);
}

std::chrono::sys_seconds Cron::Next(std::chrono::sys_seconds after) const {
  using TimeInfo = absl::TimeZone::TimeInfo;
  const absl::Time now = absl::FromUnixSeconds(after.time_since_epoch().count());
  const bool every_hour = fields_.hours.count() == kHoursInDay;

  // If the clock is about to go back, times that it has shown already are still to come.
  const absl::CivilSecond shown = zone_.At(now).cs;
  const TimeInfo passes = zone_.At(shown);
  absl::CivilMinute match(shown - absl::ToInt64Seconds(passes.post - passes.pre));

  absl::Time next = absl::InfiniteFuture();
  for (;; ++match) {
    match = FirstMatch(match);
    const TimeInfo info = zone_.At(match);
    if (every_hour && info.kind == TimeInfo::SKIPPED) continue;
    // `first` never falls as `match` rises, so the earliest that is still ahead ends the search.
    const absl::Time first = info.kind == TimeInfo::SKIPPED ? info.trans : info.pre;
    if (first > now) {
      const std::chrono::seconds seconds(absl::ToUnixSeconds(std::min(next, first)));
      return std::chrono::sys_seconds(seconds);
    }
    if (every_hour && info.post > now) next = std::min(next, info.post);
  }
}

bool Cron::FiresOn(absl::CivilDay day) const {
  if (!fields_.months[day.month()]) return false;
  const bool by_date = fields_.days[day.day()];
  // Abseil's week starts on Monday.
  const bool by_weekday = fields_.weekdays[(static_cast<int>(absl::GetWeekday(day)) + 1) % 7];
  return fields_.either_day ? by_date || by_weekday : by_date && by_weekday;
}

absl::CivilMinute Cron::FirstMatch(absl::CivilMinute time) const {
  for (;;) {
    if (!FiresOn(absl::CivilDay(time))) {
      time = absl::CivilDay(time) + 1;
    } else if (!fields_.hours[time.hour()]) {
      time = absl::CivilHour(time) + 1;
    } else if (!fields_.minutes[time.minute()]) {
      ++time;
    } else {
      return time;
    }
  }
}

}  // namespace spool
