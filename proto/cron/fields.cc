#include "proto/cron/fields.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/civil_time.h"

namespace spool::internal {
namespace {

using Text = absl::string_view;

// Room to list every value of every field.
constexpr size_t kMaxLength = 1024;
constexpr int kLastSunday = 7;

constexpr std::array<Text, 12> kMonths = {"january",   "february", "march",    "april",
                                          "may",       "june",     "july",     "august",
                                          "september", "october",  "november", "december"};
constexpr std::array<Text, 7> kWeekdays = {"sunday",   "monday", "tuesday", "wednesday",
                                           "thursday", "friday", "saturday"};

struct Field {
  Text name;
  CronValues CronFields::* values;
  int first;
  int last;
  Text allowed;
  std::span<const Text> names = {};  // Of `first` and the values after it.
};

constexpr std::array<Field, 5> kFields = {{
    {"minute", &CronFields::minutes, 0, 59, "0-59"},
    {"hour", &CronFields::hours, 0, 23, "0-23"},
    {"day-of-month", &CronFields::days, 1, 31, "1-31"},
    {"month", &CronFields::months, 1, 12, "1-12 or JAN-DEC", kMonths},
    {"day-of-week", &CronFields::weekdays, 0, 6, "0-7 or SUN-SAT", kWeekdays},
}};

constexpr std::array<std::pair<Text, Text>, 7> kNicknames = {{
    {"@hourly", "0 * * * *"},
    {"@daily", "0 0 * * *"},
    {"@midnight", "0 0 * * *"},
    {"@weekly", "0 0 * * 0"},
    {"@monthly", "0 0 1 * *"},
    {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
}};

std::string Quote(Text text) { return absl::StrCat("'", absl::CHexEscape(text), "'"); }

template <typename... Parts>
absl::Status Mistake(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

bool IsWeekday(const Field& field) { return field.values == &CronFields::weekdays; }

std::optional<int> ParseNumber(Text text, int least, int most) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end() || number < least || number > most) return {};
  return number;
}

absl::StatusOr<int> ParseValue(const Field& field, Text text) {
  for (int value = field.first; const Text name : field.names) {
    if (absl::EqualsIgnoreCase(text, name) || absl::EqualsIgnoreCase(text, name.substr(0, 3))) {
      return value;
    }
    ++value;
  }
  const int most = IsWeekday(field) ? kLastSunday : field.last;
  if (const std::optional<int> number = ParseNumber(text, field.first, most)) return *number;
  return Mistake(text.empty() ? "a value is missing" : Quote(text) + " is not one of its values",
                 "; use ", field.allowed);
}

// The ends of `*`, `a` or `a-b`. Before a step, `a` alone goes on to the field's last value.
absl::StatusOr<std::pair<int, int>> ParseRange(const Field& field, Text text, bool stepped) {
  if (text == "*") return std::pair(field.first, field.last);
  const size_t dash = text.find('-');
  const absl::StatusOr<int> from = ParseValue(field, text.substr(0, dash));
  if (!from.ok()) return from.status();
  if (dash == Text::npos) return std::pair(*from, stepped ? std::max(*from, field.last) : *from);

  const absl::StatusOr<int> to = ParseValue(field, text.substr(dash + 1));
  if (!to.ok()) return to.status();
  if (*from <= *to) return std::pair(*from, *to);
  if (IsWeekday(field) && *to == 0) return std::pair(*from, kLastSunday);
  return Mistake("the range ", Quote(text), " runs backwards; to wrap around, write ", *from, "-",
                 std::max(*from, field.last), ",", field.first, "-", *to);
}

absl::StatusOr<CronValues> ParseField(const Field& field, Text text) {
  const int size = field.last - field.first + 1;
  CronValues values;
  for (const Text item : absl::StrSplit(text, ',')) {
    const size_t slash = item.find('/');
    const bool stepped = slash != Text::npos;
    const auto range = ParseRange(field, item.substr(0, slash), stepped);
    if (!range.ok()) return range.status();
    // A step starts afresh each time the field wraps, so `*/90` would not mean what it seems to.
    const std::optional<int> step = stepped ? ParseNumber(item.substr(slash + 1), 1, size) : 1;
    if (!step) {
      return Mistake("the step in ", Quote(item), " must be from 1 to ", size,
                     "; for a longer period use the next field, or a fixed rate");
    }
    for (int value = range->first; value <= range->second; value += *step) {
      values.set(value > field.last ? field.first : value);
    }
  }
  return values;
}

// Every date falls on every weekday in some year, so only the dates can rule an expression out.
bool CanFire(const CronFields& fields) {
  constexpr int kLeapYear = 2000;
  for (absl::CivilDay day(kLeapYear); day.year() == kLeapYear; ++day) {
    if (fields.months[day.month()] && (fields.either_day || fields.days[day.day()])) return true;
  }
  return false;
}

absl::StatusOr<CronFields> ParseWords(Text expression) {
  const std::vector<Text> words =
      absl::StrSplit(expression, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
  if (!words.empty() && words[0].front() == '@') {
    for (const auto& [nickname, meaning] : kNicknames) {
      if (words.size() == 1 && absl::EqualsIgnoreCase(words[0], nickname)) {
        return ParseWords(meaning);
      }
    }
    return Mistake("use @hourly, @daily, @weekly, @monthly or @yearly alone, or five fields");
  }
  if (words.size() != kFields.size()) {
    return Mistake("it needs 5 fields, not ", words.size(),
                   ": minute hour day-of-month month day-of-week, as in '30 2 * * MON-FRI'");
  }
  CronFields fields;
  for (size_t i = 0; i < kFields.size(); ++i) {
    const absl::StatusOr<CronValues> values = ParseField(kFields[i], words[i]);
    if (!values.ok()) {
      return Mistake("in the ", kFields[i].name, " field, ", values.status().message());
    }
    fields.*kFields[i].values = *values;
  }
  fields.either_day = words[2].front() != '*' && words[4].front() != '*';
  if (!CanFire(fields)) {
    return Mistake("it can never fire, since none of its months has such a day; change the ",
                   "day-of-month or the month field");
  }
  return fields;
}

}  // namespace

absl::StatusOr<CronFields> ParseCronFields(std::string_view expression) {
  if (expression.size() > kMaxLength) {
    return Mistake("a cron expression has at most ", kMaxLength, " bytes; use ranges and steps");
  }
  const Text text(expression.data(), expression.size());
  absl::StatusOr<CronFields> fields = ParseWords(text);
  if (fields.ok()) return fields;
  return Mistake("cron expression ", Quote(text), ": ", fields.status().message());
}

}  // namespace spool::internal
