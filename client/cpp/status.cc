#include "client/cpp/status.h"

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "spool/admin.h"
#include "spool/client.h"

namespace spool::client {
namespace {

constexpr char kReasonPayload[] = "spool.v1.Reason";

}  // namespace

absl::Status internal::Refused(absl::StatusCode code, v1::Reason reason,
                               const std::string& message) {
  absl::Status status(code == absl::StatusCode::kOk ? absl::StatusCode::kUnknown : code, message);
  if (reason != v1::REASON_UNSPECIFIED) {
    status.SetPayload(kReasonPayload, absl::Cord(v1::Reason_Name(reason)));
  }
  return status;
}

v1::Reason ReasonOf(const absl::Status& status) {
  v1::Reason reason = v1::REASON_UNSPECIFIED;
  if (const auto name = status.GetPayload(kReasonPayload)) {
    v1::Reason_Parse(std::string(*name), &reason);
  }
  return reason;
}

// The daemon gives a reason whenever it says UNAVAILABLE itself.
bool IsUnreachable(const absl::Status& status) {
  return absl::IsUnavailable(status) && !status.GetPayload(kReasonPayload).has_value();
}

absl::Status StatusOf(const v1::Task& task) {
  const auto ended = [&](absl::StatusCode code, const char* how) {
    const char* colon = task.error().empty() ? "" : ": ";
    return absl::Status(code, absl::StrCat("task ", task.id(), " ", how, colon, task.error()));
  };
  switch (task.state()) {
    case v1::TASK_STATE_SUCCEEDED:
      return absl::OkStatus();
    case v1::TASK_STATE_TIMED_OUT:
      return ended(absl::StatusCode::kDeadlineExceeded, "timed out");
    case v1::TASK_STATE_CANCELLED:
      return ended(absl::StatusCode::kCancelled, "was cancelled");
    case v1::TASK_STATE_DISCARDED:
      return ended(absl::StatusCode::kAborted, "was discarded");
    case v1::TASK_STATE_RETURNED:
      return ended(absl::StatusCode::kAborted, "was returned");
    default:
      return ended(absl::StatusCode::kAborted, "failed");
  }
}

}  // namespace spool::client
