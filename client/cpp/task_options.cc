#include "client/cpp/task_options.h"

#include <google/protobuf/stubs/common.h>
#include <google/protobuf/util/time_util.h>

#include <chrono>
#include <utility>

namespace spool::client::internal {
namespace {

using google::protobuf::util::TimeUtil;

constexpr size_t kMaxKeySize = 256;
constexpr size_t kMaxPredecessors = 100'000;

google::protobuf::Duration ToProto(std::chrono::nanoseconds duration) {
  return TimeUtil::NanosecondsToDuration(duration.count());
}

google::protobuf::Timestamp ToProto(std::chrono::sys_time<std::chrono::microseconds> time) {
  return TimeUtil::MicrosecondsToTimestamp(time.time_since_epoch().count());
}

}  // namespace

const char* FindMistake(const TaskOptions& options, std::string_view key) {
  if (options.delay && options.at) return "a task takes a delay or a start time, not both";
  if (options.start_within && options.start_by) {
    return "a task takes start_within or start_by, not both";
  }
  if (options.after.size() > kMaxPredecessors) {
    return "a task can come after at most 100000 others; join them in stages";
  }
  if (key.empty()) return nullptr;
  if (key.size() > kMaxKeySize || !google::protobuf::internal::IsStructurallyValidUTF8(
                                      key.data(), static_cast<int>(key.size()))) {
    return "a key is at most 256 bytes of UTF-8; use a digest of a longer or a binary one";
  }
  return nullptr;
}

void Fill(v1::SubmitRequest& submit, const TaskOptions& options) {
  v1::TaskOptions wire;
  if (options.delay) *wire.mutable_delay() = ToProto(*options.delay);
  if (options.at) *wire.mutable_at() = ToProto(*options.at);
  if (options.start_within) *wire.mutable_start_within() = ToProto(*options.start_within);
  if (options.start_by) *wire.mutable_start_by() = ToProto(*options.start_by);
  if (options.timeout) *wire.mutable_timeout() = ToProto(*options.timeout);
  if (options.retries) wire.set_retries(*options.retries);
  if (options.backoff) *wire.mutable_backoff() = ToProto(*options.backoff);
  wire.set_priority(options.priority);
  wire.mutable_after()->Add(options.after.begin(), options.after.end());
  wire.set_after_any_outcome(options.after_any_outcome);
  wire.set_append_results(options.append_results);
  wire.set_no_result(options.no_result);
  if (wire.ByteSizeLong() > 0) *submit.mutable_options() = std::move(wire);
  submit.set_request_id(options.request_id);
  submit.set_wait_for_room(options.wait_for_room);
}

}  // namespace spool::client::internal
