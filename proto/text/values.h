// Values as users write them, in both directions. A parser throws std::invalid_argument with a
// phrase for what it expected.

#ifndef SPOOL_PROTO_TEXT_VALUES_H_
#define SPOOL_PROTO_TEXT_VALUES_H_

#include <chrono>
#include <cstdint>
#include <limits>
#include <string>

namespace google::protobuf {
class Duration;
class EnumDescriptor;
class Timestamp;
}  // namespace google::protobuf

namespace spool {

uint64_t ParseNumber(const std::string& text, uint64_t most = std::numeric_limits<uint64_t>::max());
uint32_t ParseCount(const std::string& text);
int32_t ParsePriority(const std::string& text);
uint64_t ParseSize(const std::string& text);
// `N/s`, `N/m` or `N/h`, as a number each second.
double ParseRate(const std::string& text);
std::chrono::nanoseconds ParseDuration(const std::string& text);
// `none` is zero.
std::chrono::nanoseconds ParseTimeout(const std::string& text);
google::protobuf::Duration ToProto(std::chrono::nanoseconds duration);
std::chrono::sys_time<std::chrono::microseconds> ParseTime(const std::string& text);
// Text that is not empty. The protocol carries it as UTF-8.
std::string ParseName(const std::string& text);

// An enum's values are spelled without their prefix: ON_FULL_CALLER_RUNS is `caller-runs`.
int ParseEnum(const google::protobuf::EnumDescriptor* type, const std::string& text);
std::string FormatEnum(const google::protobuf::EnumDescriptor* type, int value);
// All of them, for help.
std::string Choices(const google::protobuf::EnumDescriptor* type);

std::string FormatRate(double each_second);
std::string FormatDuration(const google::protobuf::Duration& duration);
std::string FormatTime(const google::protobuf::Timestamp& time);

}  // namespace spool

#endif  // SPOOL_PROTO_TEXT_VALUES_H_
