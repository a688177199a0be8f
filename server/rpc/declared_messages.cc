#include "server/rpc/declared_messages.h"

#include <algorithm>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "proto/text/settings.h"
#include "server/engine/refusal.h"
#include "server/rpc/pool_messages.h"
#include "server/rpc/schedule_messages.h"
#include "server/status_macros.h"

namespace spool::server {

namespace {

absl::Status Mistake(const ConfigValue& value, const std::string& what) {
  return absl::InvalidArgumentError(absl::StrCat(value.origin, ": ", what));
}

absl::Status CheckKeys(const ConfigTable& table, std::span<const Spelling> keys) {
  for (const auto& [key, value] : table.values) {
    if (std::ranges::find(keys, key, &Spelling::name) != keys.end()) continue;
    const auto name = [](std::string* names, const Spelling& known) { *names += known.name; };
    return Mistake(value, "unknown key; the keys are " + absl::StrJoin(keys, ", ", name));
  }
  return absl::OkStatus();
}

absl::Status Assign(const Spelling& key, const ConfigValue& value,
                    google::protobuf::Message& message) {
  if (value.is_list && key.form != Form::kBytes) {
    return Mistake(value, "expected one value, not a list");
  }
  const auto* group = message.GetDescriptor()->FindFieldByName(key.field)->containing_oneof();
  if (group != nullptr && message.GetReflection()->HasOneof(message, group)) {
    return Mistake(value, absl::StrCat("another key gives the ", group->name(), ": remove one"));
  }
  try {
    key.Assign(value.text, message);
  } catch (const std::invalid_argument& expected) {
    return Mistake(value, absl::StrCat(Quoted(value.text), " is not ", expected.what()));
  }
  return absl::OkStatus();
}

template <typename Message, typename Settings>
absl::Status Read(const ConfigTables& tables, std::span<const Spelling> keys,
                  std::map<std::string, Declaration<Settings>>& declarations) {
  for (const auto& [name, table] : tables) {
    SPOOL_RETURN_IF_ERROR(CheckKeys(table, keys));
    auto& steps = declarations[name].steps;
    steps.push_back({.origin = table.origin});
    Message message;
    for (const Spelling& key : keys) {
      const auto given = table.values.find(key.name);
      if (given == table.values.end()) continue;
      SPOOL_RETURN_IF_ERROR(Assign(key, given->second, message));
      const absl::StatusOr<Settings> settings = FromProto(message);
      SPOOL_RETURN_IF_ERROR(settings.status());
      steps.push_back({.origin = given->second.origin, .settings = *settings});
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Declared> ToDeclared(const ConfigTables& pools, const ConfigTables& schedules) {
  // What the CLI takes as arguments, and then its options.
  std::vector<Spelling> schedule_keys = {{"pool", "pool", Form::kName, ""},
                                         {"type", "type", Form::kName, ""},
                                         {"input", "input", Form::kBytes, ""}};
  std::ranges::copy(ScheduleSpellings(), std::back_inserter(schedule_keys));
  Declared declared;
  SPOOL_RETURN_IF_ERROR(Read<v1::PoolSettings>(pools, PoolSpellings(), declared.pools));
  SPOOL_RETURN_IF_ERROR(Read<v1::ScheduleSettings>(schedules, schedule_keys, declared.schedules));
  return declared;
}

}  // namespace spool::server
