#include "server/engine/refusal.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "server/engine/limits.h"

namespace spool::server {

namespace {

constexpr char kReasonKey[] = "spool/reason";

absl::StatusCode CodeOf(Reason reason) {
  switch (reason) {
    case Reason::kInvalid:
      return absl::StatusCode::kInvalidArgument;
    case Reason::kUnknownPool:
    case Reason::kUnknownType:
    case Reason::kUnknownTask:
      return absl::StatusCode::kNotFound;
    case Reason::kPoolFull:
    case Reason::kTooLarge:
    case Reason::kNoThread:
      return absl::StatusCode::kResourceExhausted;
    case Reason::kPoolShutDown:
      return absl::StatusCode::kFailedPrecondition;
    case Reason::kRequestIdReused:
      return absl::StatusCode::kAlreadyExists;
    case Reason::kDraining:
    case Reason::kStorageUnavailable:
    case Reason::kOutcomeUnknown:
      break;
  }
  return absl::StatusCode::kUnavailable;
}

}  // namespace

absl::Status Refuse(Reason reason, const std::string& message) {
  absl::Status status(CodeOf(reason), message);
  status.SetPayload(kReasonKey, absl::Cord(std::string(1, static_cast<char>(reason))));
  return status;
}

std::optional<Reason> ReasonOf(const absl::Status& status) {
  const auto payload = status.GetPayload(kReasonKey);
  if (!payload) return std::nullopt;
  return static_cast<Reason>((*payload)[0]);
}

std::string Quoted(std::string_view text) {
  const std::string shown(text.substr(0, kMaxNameBytes));
  return absl::StrCat("\"", absl::CHexEscape(shown), shown.size() < text.size() ? "...\"" : "\"");
}

std::string Listed(const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) {
    if (list.size() > kKiB) return list + ", ...";
    absl::StrAppend(&list, list.empty() ? "" : ", ", name);
  }
  return list.empty() ? "(none)" : list;
}

absl::Status CheckName(const char* what, std::string_view name) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  if (!name.empty() && name.size() <= kMaxNameBytes && absl::ascii_isalnum(name[0]) &&
      std::all_of(name.begin(), name.end(), allowed)) {
    return absl::OkStatus();
  }
  return Refuse(
      Reason::kInvalid,
      absl::StrCat(Quoted(name), " cannot name a ", what, ": use up to ", kMaxNameBytes,
                   " letters, digits, '-', '_' and '.', starting with a letter or digit"));
}

absl::Status CheckKey(std::string_view key) {
  if (key.size() <= kMaxKeyBytes) return absl::OkStatus();
  return Refuse(Reason::kInvalid, absl::StrCat("a key may have at most ", kMaxKeyBytes, " bytes"));
}

absl::Status CheckDuration(const char* what, Micros duration) {
  if (duration >= Micros::zero() && duration <= kMaxDuration) return absl::OkStatus();
  return Refuse(Reason::kInvalid,
                absl::StrCat(what, " must be between 0 and ", kMaxDuration.count(), " years"));
}

}  // namespace spool::server
