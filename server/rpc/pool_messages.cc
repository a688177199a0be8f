#include "server/rpc/pool_messages.h"

#include <set>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/rpc/messages.h"
#include "server/status_macros.h"

namespace spool::server {

namespace {

using google::protobuf::FieldDescriptor;

// The wire's enums are the engine's, after a first value that means unset.
template <typename Enum>
constexpr int WireNumber(Enum value) {
  return static_cast<int>(value) + 1;
}

static_assert(v1::POOL_KIND_FORK_JOIN == WireNumber(PoolKind::kForkJoin));
static_assert(v1::PRESET_WORK_STEALING == WireNumber(Preset::kWorkStealing));
static_assert(v1::ISOLATION_PROCESS == WireNumber(Isolation::kProcess));
static_assert(v1::STORAGE_MEMORY == WireNumber(Storage::kMemory));
static_assert(v1::POOL_STATE_TERMINATED == WireNumber(PoolState::kTerminated));
// The journal stores these numbers too, so core may add policies only at the end.
static_assert(v1::ON_FULL_ABORT == WireNumber(OnFull::kAbort) &&
              v1::ON_FULL_CALLER_RUNS == WireNumber(OnFull::kCallerRuns) &&
              v1::ON_FULL_DISCARD == WireNumber(OnFull::kDiscard) &&
              v1::ON_FULL_DISCARD_OLDEST == WireNumber(OnFull::kDiscardOldest) &&
              v1::ON_FULL_BLOCK == WireNumber(OnFull::kBlock));

const FieldDescriptor* FieldNamed(const std::string& name) {
  return v1::PoolSettings::descriptor()->FindFieldByName(name);
}

template <typename T>
absl::Status Read(const v1::PoolSettings& message, const FieldDescriptor* field,
                  std::optional<T>& setting) {
  const google::protobuf::Reflection& fields = *v1::PoolSettings::GetReflection();
  if (!fields.HasField(message, field)) return absl::OkStatus();
  if constexpr (std::is_enum_v<T>) {
    const int number = fields.GetEnumValue(message, field);
    if (field->enum_type()->FindValueByNumber(number) == nullptr) {
      return Refuse(Reason::kInvalid, absl::StrCat(number, " is not a value of ", field->name()));
    }
    setting = static_cast<T>(number - 1);
  } else if constexpr (std::is_same_v<T, Micros>) {
    setting = FromProto(
        static_cast<const google::protobuf::Duration&>(fields.GetMessage(message, field)));
  } else if constexpr (std::is_same_v<T, bool>) {
    setting = fields.GetBool(message, field);
  } else if constexpr (std::is_same_v<T, double>) {
    setting = fields.GetDouble(message, field);
  } else {
    setting = field->type() == FieldDescriptor::TYPE_UINT32 ? fields.GetUInt32(message, field)
                                                            : fields.GetUInt64(message, field);
  }
  return absl::OkStatus();
}

template <typename T>
void Write(T setting, const FieldDescriptor* field, v1::PoolSettings& message) {
  const google::protobuf::Reflection& fields = *v1::PoolSettings::GetReflection();
  if constexpr (std::is_enum_v<T>) {
    fields.SetEnumValue(&message, field, WireNumber(setting));
  } else if constexpr (std::is_same_v<T, Micros>) {
    ToProto(setting,
            static_cast<google::protobuf::Duration&>(*fields.MutableMessage(&message, field)));
  } else if constexpr (std::is_same_v<T, bool>) {
    fields.SetBool(&message, field, setting);
  } else if constexpr (std::is_same_v<T, double>) {
    fields.SetDouble(&message, field, setting);
  } else if (field->type() == FieldDescriptor::TYPE_UINT32) {
    fields.SetUInt32(&message, field, setting);
  } else {
    fields.SetUInt64(&message, field, setting);
  }
}

}  // namespace

absl::StatusOr<PoolSettings> FromProto(const v1::PoolSettings& settings) {
  PoolSettings read;
  absl::Status status;
  ForEachSetting([&](const char* name, auto member) {
    status.Update(Read(settings, FieldNamed(name), read.*member));
  });
  SPOOL_RETURN_IF_ERROR(status);
  if (settings.unbounded_queue()) read.queue_capacity = kUnbounded;
  return read;
}

absl::StatusOr<std::function<void(PoolSettings&)>> EditOf(const v1::UpdatePoolRequest& request) {
  SPOOL_ASSIGN_OR_RETURN(const PoolSettings given, FromProto(request.settings()));
  std::set<std::string> mask;
  for (const std::string& path : request.update_mask().paths()) {
    if (FieldNamed(path) == nullptr) {
      return Refuse(Reason::kInvalid,
                    "update_mask names " + Quoted(path) + ", which is not a field of PoolSettings");
    }
    mask.insert(path == "unbounded_queue" ? "queue_capacity" : path);
  }
  return [given, mask = std::move(mask)](PoolSettings& settings) {
    ForEachSetting([&](const char* name, auto member) {
      if (mask.empty() ? (given.*member).has_value() : mask.contains(name)) {
        settings.*member = given.*member;
      }
    });
  };
}

void ToProto(const PoolInfo& pool, v1::Pool& out) {
  out.set_name(pool.name);
  v1::PoolSettings& settings = *out.mutable_settings();
  ForEachSetting([&](const char* name, auto member) {
    if (const auto& setting = pool.settings.*member) Write(*setting, FieldNamed(name), settings);
  });
  if (pool.settings.queue_capacity == kUnbounded) settings.set_unbounded_queue(true);
  ToProto(pool, *out.mutable_stats());
}

void ToProto(const PoolInfo& pool, v1::PoolStats& out) {
  out.set_state(static_cast<v1::PoolState>(WireNumber(pool.state)));
  out.set_paused(pool.paused);
  out.set_threads(pool.threads);
  out.set_largest_threads(pool.largest_threads);
  out.set_active(pool.active);
  out.set_queued(pool.queued);
  out.set_waiting(pool.waiting);
  out.set_input_bytes(pool.input_bytes);
  out.set_accepted(pool.counts.accepted);
  out.set_rejected(pool.rejected);
  out.set_succeeded(pool.counts[TaskState::kSucceeded]);
  out.set_failed(pool.counts[TaskState::kFailed]);
  out.set_timed_out(pool.counts[TaskState::kTimedOut]);
  out.set_cancelled(pool.counts[TaskState::kCancelled]);
  out.set_discarded(pool.counts[TaskState::kDiscarded]);
  out.set_returned(pool.counts[TaskState::kReturned]);
  out.set_steals(pool.steals);
}

}  // namespace spool::server
