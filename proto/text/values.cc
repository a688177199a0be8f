#include "proto/text/values.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/stubs/common.h>
#include <google/protobuf/util/time_util.h>

#include <cmath>
#include <map>
#include <stdexcept>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"

namespace spool {
namespace {

using google::protobuf::EnumDescriptor;

struct RateUnit {
  const char* suffix;
  double seconds;
};
constexpr RateUnit kRateUnits[] = {{"/s", 1}, {"/m", 60}, {"/h", 3600}};

// Any spelling that differs only in case and in `_` for `-` is the same word.
std::string Word(absl::string_view text) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(text), {{"_", "-"}});
}

}  // namespace

uint64_t ParseNumber(const std::string& text, uint64_t most) {
  uint64_t number = 0;
  if (!absl::SimpleAtoi(text, &number) || number > most) {
    throw std::invalid_argument(absl::StrCat("a whole number from 0 to ", most));
  }
  return number;
}

uint32_t ParseCount(const std::string& text) {
  return ParseNumber(text, std::numeric_limits<uint32_t>::max());
}

int32_t ParsePriority(const std::string& text) {
  int32_t priority = 0;
  if (!absl::SimpleAtoi(text, &priority)) {
    throw std::invalid_argument("a whole number of 32 bits, such as 10 or -1");
  }
  return priority;
}

double ParseRate(const std::string& text) {
  for (const auto& [suffix, seconds] : kRateUnits) {
    double count = 0;
    if (text.ends_with(suffix) && absl::SimpleAtod(text.substr(0, text.rfind('/')), &count) &&
        std::isfinite(count) && count > 0) {
      return count / seconds;
    }
  }
  throw std::invalid_argument("a rate above zero, such as 50/s, 10/m or 2/h");
}

uint64_t ParseSize(const std::string& text) {
  const std::map<std::string, double> units = {
      {"", 1},      {"b", 1},        {"kb", 1e3},     {"mb", 1e6},     {"gb", 1e9},
      {"tb", 1e12}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto unit = units.find(Word(absl::StripAsciiWhitespace(text.substr(digits))));
  double number = 0;
  if (unit == units.end() || !absl::SimpleAtod(text.substr(0, digits), &number) ||
      number * unit->second >= 0x1p63) {
    throw std::invalid_argument("a size, such as 4096 or 64MiB");
  }
  return static_cast<uint64_t>(number * unit->second);
}

std::chrono::nanoseconds ParseDuration(const std::string& text) {
  absl::Duration duration;
  if (!absl::ParseDuration(text, &duration) || duration < absl::ZeroDuration() ||
      duration > absl::Hours(100 * 365 * 24)) {
    throw std::invalid_argument("a duration of up to 100 years, such as 250ms, 1.5s, 10m or 48h");
  }
  return absl::ToChronoNanoseconds(duration);
}

std::chrono::nanoseconds ParseTimeout(const std::string& text) {
  return text == "none" ? std::chrono::nanoseconds(0) : ParseDuration(text);
}

google::protobuf::Duration ToProto(std::chrono::nanoseconds duration) {
  return google::protobuf::util::TimeUtil::NanosecondsToDuration(duration.count());
}

std::chrono::sys_time<std::chrono::microseconds> ParseTime(const std::string& text) {
  absl::Time time;
  if (!absl::ParseTime(absl::RFC3339_full, text, &time, nullptr) || time < absl::UnixEpoch() ||
      time >= absl::FromCivil(absl::CivilYear(10000), absl::UTCTimeZone())) {
    throw std::invalid_argument("a time with its zone, such as 2030-01-31T09:00:00Z");
  }
  return std::chrono::sys_time(std::chrono::microseconds(absl::ToUnixMicros(time)));
}

std::string ParseName(const std::string& text) {
  if (text.empty() || !google::protobuf::internal::IsStructurallyValidUTF8(text)) {
    throw std::invalid_argument("a name in UTF-8");
  }
  return text;
}

int ParseEnum(const EnumDescriptor* type, const std::string& text) {
  for (int i = 1; i < type->value_count(); ++i) {
    const auto* value = type->value(i);
    if (Word(text) == FormatEnum(type, value->number()) || text == value->name()) {
      return value->number();
    }
  }
  throw std::invalid_argument("one of " + Choices(type));
}

std::string FormatEnum(const EnumDescriptor* type, int value) {
  const auto* known = type->FindValueByNumber(value);
  if (known == nullptr) return absl::StrCat(value);
  return Word(known->name().substr(type->value(0)->name().rfind("UNSPECIFIED")));
}

std::string Choices(const EnumDescriptor* type) {
  std::string choices;
  for (int i = 1; i < type->value_count(); ++i) {
    absl::StrAppend(&choices, i > 1 ? ", " : "", FormatEnum(type, type->value(i)->number()));
  }
  return choices;
}

std::string FormatRate(double each_second) {
  const RateUnit* unit = kRateUnits;
  while (each_second * unit->seconds < 1 && unit + 1 != std::end(kRateUnits)) ++unit;
  return absl::StrCat(each_second * unit->seconds, unit->suffix);
}

std::string FormatDuration(const google::protobuf::Duration& duration) {
  return absl::FormatDuration(absl::Seconds(duration.seconds()) +
                              absl::Nanoseconds(duration.nanos()));
}

std::string FormatTime(const google::protobuf::Timestamp& time) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ",
                          absl::FromUnixSeconds(time.seconds()) + absl::Nanoseconds(time.nanos()),
                          absl::UTCTimeZone());
}

}  // namespace spool
