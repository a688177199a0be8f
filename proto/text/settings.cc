#include "proto/text/settings.h"

#include <google/protobuf/duration.pb.h>
#include <google/protobuf/message.h>

#include <stdexcept>

#include "proto/text/values.h"

namespace spool {
namespace {

namespace pb = google::protobuf;
using enum Form;

constexpr Spelling kPool[] = {
    {"kind", "kind", kChoice, " (default: threads)"},
    {"preset", "preset", kChoice, ""},
    {"core", "core_threads", kCount, "Threads kept even when idle (default: one for each CPU)"},
    {"max", "max_threads", kCount, "Threads beyond the core start when the queue is full"},
    {"keep-alive", "keep_alive", kDuration,
     "Idle threads beyond the core leave after this (default: 60s)"},
    {"core-timeout", "core_timeout", kSwitch, "Lets idle core threads leave too", true},
    {"queue", "queue_capacity", kQueue,
     "Tasks that may be queued; 0 is a hand-off (default: 100000)"},
    {"on-full", "on_full", kChoice, " (default: abort)"},
    {"grow-after", "grow_after", kDuration, "A task queued this long starts a thread, up to --max",
     true},
    {"parallelism", "parallelism", kCount,
     "A fork-join pool's workers (default: one for each CPU)"},
    {"async", "async_mode", kSwitch, "A fork-join worker takes its own tasks oldest first"},
    {"storage", "storage", kChoice, " (default: disk)"},
    {"retain", "retention", kDuration, "How long finished tasks are kept (default: 24h)"},
    {"input-budget", "input_budget", kSize,
     "Input that unfinished tasks may hold (default: 256MiB)"},
    {"waiting-capacity", "waiting_capacity", kCount,
     "Tasks that may wait outside the queue (default: 1000000)"},
    {"isolation", "isolation", kChoice, " (default: thread)"},
    {"memory-limit", "memory_limit", kSize, "For each worker, under process isolation", true},
    {"kill-grace", "kill_grace", kDuration,
     "From a stop request to the kill of a worker or command (default: 2s)"},
    {"rate", "rate", kRate, "Attempts that may start each second; also N/m and N/h", true},
    {"timeout", "timeout", kDuration, "Default for each attempt of a task", true},
    {"retries", "retries", kCount, "Default number of attempts after the first (default: 0)"},
    {"backoff", "backoff", kDuration, "Default wait before the first retry (default: 1s)"},
};

constexpr Spelling kSchedule[] = {
    {"fixed-rate", "fixed_rate", kDuration, "From one start to the next"},
    {"fixed-delay", "fixed_delay", kDuration, "From the end of one run to the start of the next"},
    {"cron", "cron", kName, "Minute, hour, day, month and weekday, or a name such as @daily"},
    {"tz", "time_zone", kName, "The IANA time zone of --cron (default: UTC)"},
    {"delay", "initial_delay", kDuration, "Before the first run of a fixed period (default: none)"},
    {"no-result", "no_result", kSwitch, "Keeps each run's outcome and drops its result"},
    {"timeout", "timeout", kTimeout, "For each attempt of a run (default: the pool's)"},
    {"retries", "retries", kCount, "Attempts of a run after the first (default: the pool's)"},
    {"backoff", "backoff", kDuration, "The wait before the first retry (default: the pool's)"},
    {"priority", "priority", kPriority, "Higher priorities start first (default: 0)"},
    {"key", "key", kName, "Runs take turns with the pool's other tasks of this key"},
};

const pb::FieldDescriptor* FieldOf(const pb::Message& settings, const char* name) {
  return settings.GetDescriptor()->FindFieldByName(name);
}

void Set(Form form, const pb::FieldDescriptor* field, const std::string& text,
         pb::Message& settings) {
  const pb::Reflection& fields = *settings.GetReflection();
  switch (form) {
    case kSwitch:
      if (text != "true" && text != "false") throw std::invalid_argument("true or false");
      return fields.SetBool(&settings, field, text == "true");
    case kChoice:
      return fields.SetEnumValue(&settings, field, ParseEnum(field->enum_type(), text));
    case kQueue:
      if (text == "unbounded") {
        return fields.SetBool(&settings, FieldOf(settings, "unbounded_queue"), true);
      }
      [[fallthrough]];
    case kCount:
      return field->type() == pb::FieldDescriptor::TYPE_UINT32
                 ? fields.SetUInt32(&settings, field, ParseCount(text))
                 : fields.SetUInt64(&settings, field, ParseNumber(text));
    case kPriority:
      return fields.SetInt32(&settings, field, ParsePriority(text));
    case kSize:
      return fields.SetUInt64(&settings, field, ParseSize(text));
    case kRate:
      return fields.SetDouble(&settings, field, ParseRate(text));
    case kDuration:
    case kTimeout:
      return fields.MutableMessage(&settings, field)
          ->CopyFrom(ToProto(form == kTimeout ? ParseTimeout(text) : ParseDuration(text)));
    case kName:
      return fields.SetString(&settings, field, ParseName(text));
    case kBytes:
      return fields.SetString(&settings, field, text);
  }
}

}  // namespace

void Spelling::Assign(const std::string& text, pb::Message& settings) const {
  const bool takes_none = optional && form != kSwitch;
  const pb::FieldDescriptor* target = FieldOf(settings, field);
  if (takes_none && text == "none") return settings.GetReflection()->ClearField(&settings, target);
  try {
    Set(form, target, text, settings);
  } catch (const std::invalid_argument& expected) {
    if (form == kQueue) throw std::invalid_argument("a number of tasks, or `unbounded`");
    throw std::invalid_argument(std::string(expected.what()) + (takes_none ? ", or `none`" : ""));
  }
}

std::string Spelling::Placeholder() const {
  const std::string none = optional || form == kTimeout ? "|none" : "";
  switch (form) {
    case kChoice:
      return "CHOICE";
    case kQueue:
      return "N|unbounded";
    case kCount:
    case kPriority:
      return "N";
    case kSize:
      return "SIZE" + none;
    case kRate:
      return "N/s" + none;
    case kDuration:
    case kTimeout:
      return "DURATION" + none;
    default:
      return "TEXT";
  }
}

std::string Spelling::Help(const pb::Message& settings) const {
  return (form == kChoice ? Choices(FieldOf(settings, field)->enum_type()) : "") + help;
}

std::span<const Spelling> PoolSpellings() { return kPool; }
std::span<const Spelling> ScheduleSpellings() { return kSchedule; }

}  // namespace spool
