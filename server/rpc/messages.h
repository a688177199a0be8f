// Between the wire's messages and the engine's types, for tasks and what all services share.

#ifndef SPOOL_SERVER_RPC_MESSAGES_H_
#define SPOOL_SERVER_RPC_MESSAGES_H_

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "google/protobuf/duration.pb.h"
#include "google/protobuf/timestamp.pb.h"
#include "server/engine/change_feed.h"
#include "server/engine/limits.h"
#include "server/engine/refusal.h"
#include "server/engine/submit_spec.h"
#include "server/engine/task.h"
#include "spool/v1/task.pb.h"

namespace spool::server {

// Well inside the 4 MiB that clients accept by default.
inline constexpr size_t kMaxInlineBytes = kMiB;
inline constexpr size_t kMaxPageBytes = 3 * kMiB;

// A stream that reuses a message saves two mallocs a task. But each string in it grows to the
// largest value that it has held, so a message that has held a longer one than this is not reused.
inline constexpr size_t kReusedStringBytes = 256;

// How many items a page holds, given what the client asked for.
size_t PageSize(uint32_t requested);

// Absurd values are clamped, to where the engine refuses them without overflowing.
Micros FromProto(const google::protobuf::Duration& duration);
IdRange FromProto(const v1::IdRange& range);

absl::StatusOr<std::optional<TaskState>> FromProto(v1::TaskState state);

SubmitSpec SpecOf(const v1::SubmitRequest& request);
SubmitSpec SpecOf(const v1::RunRequest& request);

// From a message that has the fields of TaskOptions for them.
template <typename Message>
AttemptOptions AttemptOptionsOf(const Message& message) {
  AttemptOptions options;
  if (message.has_timeout()) options.timeout = FromProto(message.timeout());
  if (message.has_retries()) options.retries = message.retries();
  if (message.has_backoff()) options.backoff = FromProto(message.backoff());
  return options;
}

void ToProto(Micros duration, google::protobuf::Duration& out);
void ToProto(WallTime time, google::protobuf::Timestamp& out);
void ToProto(TaskInfo task, v1::Task& out);
void ToProto(const ChangeBacklog::Page& page, v1::WatchTasksResponse& out);
v1::TaskState ToProto(TaskState state);
v1::Reason ToProto(Reason reason);

// Adds to `refusals`, by lengthening the last one where that says the same.
void AddRefusal(uint64_t submission, uint32_t index, uint32_t count, const absl::Status& why,
                google::protobuf::RepeatedPtrField<v1::Refusal>& refusals);

}  // namespace spool::server

#endif  // SPOOL_SERVER_RPC_MESSAGES_H_
