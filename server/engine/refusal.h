// Statuses that say why something was refused, for programs as well as people.

#ifndef SPOOL_SERVER_ENGINE_REFUSAL_H_
#define SPOOL_SERVER_ENGINE_REFUSAL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "server/engine/wall_clock.h"

namespace spool::server {

// proto/spool/v1/refusal.proto has the meaning and the status code of each.
enum class Reason : uint8_t {
  kInvalid,
  kUnknownPool,
  kUnknownType,
  kPoolFull,
  kTooLarge,
  kPoolShutDown,
  kDraining,
  kRequestIdReused,
  kStorageUnavailable,
  kOutcomeUnknown,
  kNoThread,
  kUnknownTask,
};

absl::Status Refuse(Reason reason, const std::string& message);

// Empty for a status that Refuse did not make.
std::optional<Reason> ReasonOf(const absl::Status& status);

// A client's text as it may stand in a message or a log: quoted, escaped and short.
std::string Quoted(std::string_view text);

// Names for a message, with commas. Cut short, since a status travels in a header.
std::string Listed(const std::vector<std::string>& names);

// `what` names the thing in the message: "pool", "keep_alive".
absl::Status CheckName(const char* what, std::string_view name);
absl::Status CheckDuration(const char* what, Micros duration);
absl::Status CheckKey(std::string_view key);

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_REFUSAL_H_
