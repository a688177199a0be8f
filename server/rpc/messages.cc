#include "server/rpc/messages.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "google/protobuf/util/time_util.h"

namespace spool::server {

namespace {

using google::protobuf::util::TimeUtil;

constexpr size_t kMaxPageSize = 1'000;
constexpr int64_t kMaxSeconds = 1'000'000'000'000;
constexpr uint64_t kMaxId = uint64_t{1} << 61;

static_assert(v1::TASK_STATE_WAITING == static_cast<int>(TaskState::kWaiting) &&
              v1::TaskState_MAX == static_cast<int>(kFinalStates.back()));
static_assert(v1::OutputState_MAX == static_cast<int>(OutputState::kReleased));
static_assert(v1::Reason_MAX == static_cast<int>(Reason::kUnknownTask) + 1);

template <typename Time>
Micros MicrosOf(const Time& time) {
  return std::chrono::seconds(std::clamp(time.seconds(), -kMaxSeconds, kMaxSeconds)) +
         std::chrono::ceil<Micros>(std::chrono::nanoseconds(time.nanos()));
}

template <typename Request>
SubmitSpec SpecWith(const Request& request, Inputs inputs, Inputs keys) {
  const v1::TaskOptions& options = request.options();
  SubmitSpec spec{.pool = request.pool(),
                  .type = request.type(),
                  .body = {std::move(inputs),
                           std::move(keys),
                           {options.after().begin(), options.after().end()}},
                  .attempts = AttemptOptionsOf(options),
                  .priority = options.priority(),
                  .after_any_outcome = options.after_any_outcome(),
                  .append_results = options.append_results(),
                  .no_result = options.no_result(),
                  .request_id = request.request_id(),
                  .wait_for_room = request.wait_for_room()};
  if (options.has_delay()) spec.delay = MicrosOf(options.delay());
  if (options.has_at()) spec.at = WallTime(MicrosOf(options.at()));
  if (options.has_start_within()) spec.start_within = MicrosOf(options.start_within());
  if (options.has_start_by()) spec.start_by = WallTime(MicrosOf(options.start_by()));
  return spec;
}

}  // namespace

size_t PageSize(uint32_t requested) {
  return requested == 0 ? kMaxPageSize : std::min<size_t>(requested, kMaxPageSize);
}

Micros FromProto(const google::protobuf::Duration& duration) { return MicrosOf(duration); }

IdRange FromProto(const v1::IdRange& range) {
  return {std::min(range.first(), kMaxId), std::min(range.count(), kMaxId)};
}

absl::StatusOr<std::optional<TaskState>> FromProto(v1::TaskState state) {
  if (!v1::TaskState_IsValid(state)) {
    return Refuse(Reason::kInvalid, absl::StrCat(state, " is not a task state"));
  }
  if (state == v1::TASK_STATE_UNSPECIFIED) return std::nullopt;
  return static_cast<TaskState>(state);
}

SubmitSpec SpecOf(const v1::SubmitRequest& request) {
  return SpecWith(request, Inputs::Pack(request.inputs()), Inputs::Pack(request.keys()));
}

SubmitSpec SpecOf(const v1::RunRequest& request) {
  return SpecWith(request, Inputs(request.input()), Inputs(request.key()));
}

void ToProto(Micros duration, google::protobuf::Duration& out) {
  out = TimeUtil::MicrosecondsToDuration(duration.count());
}

void ToProto(WallTime time, google::protobuf::Timestamp& out) {
  out = TimeUtil::MicrosecondsToTimestamp(time.time_since_epoch().count());
}

void ToProto(TaskInfo task, v1::Task& out) {
  out.set_id(task.id);
  out.set_pool(std::move(task.pool));
  out.set_type(std::move(task.type));
  out.set_state(ToProto(task.state));
  out.set_attempts(task.attempts);
  out.set_output(std::move(task.output));
  out.set_output_state(static_cast<v1::OutputState>(task.output_state));
  out.set_output_size(task.output_size);
  out.set_error(std::move(task.error));
  out.set_input(std::move(task.input));
  out.set_input_size(task.input_size);
  out.set_request_id(std::move(task.request_id));
  out.set_waiting_for(std::move(task.waiting_for));
  out.set_overdue(task.overdue);
  out.set_caller_ran(task.caller_ran);
  ToProto(task.submitted, *out.mutable_submit_time());
  if (task.options.due) ToProto(*task.options.due, *out.mutable_due_time());
  if (task.started) ToProto(*task.started, *out.mutable_start_time());
  if (task.finished) ToProto(*task.finished, *out.mutable_finish_time());
  out.set_plugin_version(std::move(task.plugin_version));
  out.set_priority(task.options.priority);
  out.set_key(std::move(task.key));
  if (task.progress) {
    v1::Progress& progress = *out.mutable_progress();
    progress.set_done(task.progress->done);
    progress.set_total(task.progress->total);
    progress.set_message(std::move(task.progress->message));
  }
  for (RetriedAttempt& retried : task.retried) {
    v1::Attempt& attempt = *out.add_retried_attempts();
    attempt.set_state(ToProto(retried.state));
    attempt.set_error(std::move(retried.error));
    ToProto(retried.started, *attempt.mutable_start_time());
    ToProto(retried.finished, *attempt.mutable_finish_time());
  }
}

void ToProto(const ChangeBacklog::Page& page, v1::WatchTasksResponse& out) {
  out.Clear();
  for (const TaskChange& change : page.changes) {
    v1::TaskChange& added = *out.add_changes();
    added.set_id(change.id);
    added.set_type(change.type);
    added.set_state(ToProto(change.state));
    ToProto(change.time, *added.mutable_time());
    added.set_error(change.error);
  }
  out.set_missed(page.missed);
}

v1::TaskState ToProto(TaskState state) { return static_cast<v1::TaskState>(state); }

v1::Reason ToProto(Reason reason) { return static_cast<v1::Reason>(static_cast<int>(reason) + 1); }

void AddRefusal(uint64_t submission, uint32_t index, uint32_t count, const absl::Status& why,
                google::protobuf::RepeatedPtrField<v1::Refusal>& refusals) {
  if (!refusals.empty()) {
    v1::Refusal& last = *refusals.rbegin();
    if (last.submission() == submission && last.index() + last.count() == index &&
        last.message() == why.message()) {
      last.set_count(last.count() + count);
      return;
    }
  }
  v1::Refusal& refusal = *refusals.Add();
  refusal.set_submission(submission);
  refusal.set_index(index);
  refusal.set_count(count);
  if (const std::optional<Reason> reason = ReasonOf(why)) refusal.set_reason(ToProto(*reason));
  refusal.set_code(static_cast<int32_t>(why.code()));
  refusal.set_message(std::string(why.message()));
}

}  // namespace spool::server
