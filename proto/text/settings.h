// How users write the settings of pools and schedules: one list for each, which the CLI's options
// and the keys of the daemon's config file both follow.

#ifndef SPOOL_PROTO_TEXT_SETTINGS_H_
#define SPOOL_PROTO_TEXT_SETTINGS_H_

#include <cstdint>
#include <span>
#include <string>

namespace google::protobuf {
class Message;
}

namespace spool {

enum class Form : uint8_t {
  kSwitch,  // `true` or `false`.
  kChoice,
  kCount,
  kQueue,  // A count, or `unbounded`.
  kPriority,
  kSize,
  kRate,
  kDuration,
  kTimeout,  // A duration, or `none` for zero.
  kName,
  kBytes,
};

struct Spelling {
  // Sets the field in `settings`. Throws as the parsers of values.h do.
  void Assign(const std::string& text, google::protobuf::Message& settings) const;

  std::string Placeholder() const;
  std::string Help(const google::protobuf::Message& settings) const;

  const char* name;   // The option, without its dashes.
  const char* field;  // In the .proto file.
  Form form;
  const char* help;
  // It can be taken off again: a value by `none`, and a switch by `--no-`.
  bool optional = false;
};

// Of `v1::PoolSettings`.
std::span<const Spelling> PoolSpellings();
// Of `v1::ScheduleSettings`, less the pool, the type and the input.
std::span<const Spelling> ScheduleSpellings();

}  // namespace spool

#endif  // SPOOL_PROTO_TEXT_SETTINGS_H_
