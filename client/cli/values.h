// Values as users write them, in both directions. A parser throws std::invalid_argument with a
// phrase for what it expected.

#ifndef SPOOL_CLIENT_CLI_VALUES_H_
#define SPOOL_CLIENT_CLI_VALUES_H_

#include <chrono>
#include <cstdint>
#include <limits>
#include <string>

#include "client/cli/command.h"

namespace google::protobuf {
class Duration;
class EnumDescriptor;
class Timestamp;
}  // namespace google::protobuf

namespace spool::cli {

uint64_t ParseNumber(const std::string& text, uint64_t most = std::numeric_limits<uint64_t>::max());
uint32_t ParseCount(const std::string& text);
uint64_t ParseSize(const std::string& text);
std::chrono::nanoseconds ParseDuration(const std::string& text);
google::protobuf::Duration ParseProtoDuration(const std::string& text);
std::chrono::sys_time<std::chrono::microseconds> ParseTime(const std::string& text);

// Stores a name, which the protocol carries as UTF-8.
Command::Parser Name(std::string& name);

// An enum's values are spelled without their prefix: ON_FULL_CALLER_RUNS is `caller-runs`.
int ParseEnum(const google::protobuf::EnumDescriptor* type, const std::string& text);
std::string FormatEnum(const google::protobuf::EnumDescriptor* type, int value);
// All of them, for help.
std::string Choices(const google::protobuf::EnumDescriptor* type);

std::string FormatDuration(const google::protobuf::Duration& duration);
std::string FormatTime(const google::protobuf::Timestamp& time);

}  // namespace spool::cli

#endif  // SPOOL_CLIENT_CLI_VALUES_H_
