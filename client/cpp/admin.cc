#include "spool/admin.h"

#include <grpcpp/channel.h>

#include <algorithm>

#include "client/cpp/channel.h"
#include "client/cpp/id_ranges.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "spool/v1/plugin.grpc.pb.h"
#include "spool/v1/pool.grpc.pb.h"
#include "spool/v1/schedule.grpc.pb.h"
#include "spool/v1/task.grpc.pb.h"

namespace spool::client {
namespace {

using Plugins = v1::PluginService::Stub;
using Pools = v1::PoolService::Stub;
using Schedules = v1::ScheduleService::Stub;
using Tasks = v1::TaskService::Stub;

template <typename Stub, typename Request, typename Response>
absl::StatusOr<Response> Call(const internal::Channel& channel,
                              grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                           Response*),
                              const Request& request, Admin::Timeout timeout = {}) {
  grpc::ClientContext context;
  channel.Prepare(context, timeout);
  Response response;
  const grpc::Status status = (Stub(channel.get()).*method)(&context, request, &response);
  if (!status.ok()) return channel.Conclude(context, status);
  return response;
}

}  // namespace

absl::StatusOr<v1::CreatePoolResponse> Admin::CreatePool(
    const v1::CreatePoolRequest& request) const {
  return Call(channel_, &Pools::CreatePool, request);
}

absl::StatusOr<v1::GetPoolResponse> Admin::GetPool(const v1::GetPoolRequest& request) const {
  return Call(channel_, &Pools::GetPool, request);
}

absl::StatusOr<v1::ListPoolsResponse> Admin::ListPools(const v1::ListPoolsRequest& request) const {
  return Call(channel_, &Pools::ListPools, request);
}

absl::StatusOr<v1::UpdatePoolResponse> Admin::UpdatePool(
    const v1::UpdatePoolRequest& request) const {
  return Call(channel_, &Pools::UpdatePool, request);
}

absl::StatusOr<v1::DeletePoolResponse> Admin::DeletePool(
    const v1::DeletePoolRequest& request) const {
  return Call(channel_, &Pools::DeletePool, request);
}

absl::StatusOr<v1::PausePoolResponse> Admin::PausePool(const v1::PausePoolRequest& request) const {
  return Call(channel_, &Pools::PausePool, request);
}

absl::StatusOr<v1::ResumePoolResponse> Admin::ResumePool(
    const v1::ResumePoolRequest& request) const {
  return Call(channel_, &Pools::ResumePool, request);
}

absl::StatusOr<v1::ShutdownResponse> Admin::Shutdown(const v1::ShutdownRequest& request) const {
  return Call(channel_, &Pools::Shutdown, request);
}

absl::StatusOr<v1::ShutdownNowResponse> Admin::ShutdownNow(
    const v1::ShutdownNowRequest& request) const {
  return Call(channel_, &Pools::ShutdownNow, request);
}

absl::StatusOr<v1::AwaitTerminationResponse> Admin::AwaitTermination(
    const v1::AwaitTerminationRequest& request) const {
  return Call(channel_, &Pools::AwaitTermination, request);
}

absl::StatusOr<v1::GetStatsResponse> Admin::GetStats(const v1::GetStatsRequest& request) const {
  return Call(channel_, &Pools::GetStats, request);
}

absl::StatusOr<v1::GetTaskResponse> Admin::GetTask(const v1::GetTaskRequest& request) const {
  return Call(channel_, &Tasks::GetTask, request);
}

absl::StatusOr<v1::CancelTaskResponse> Admin::CancelTask(
    const v1::CancelTaskRequest& request) const {
  return Call(channel_, &Tasks::CancelTask, request);
}

absl::StatusOr<v1::RetryTaskResponse> Admin::RetryTask(const v1::RetryTaskRequest& request) const {
  return Call(channel_, &Tasks::RetryTask, request);
}

absl::StatusOr<v1::ListTasksResponse> Admin::ListTasks(const v1::ListTasksRequest& request) const {
  return Call(channel_, &Tasks::ListTasks, request);
}

absl::StatusOr<v1::PurgeTasksResponse> Admin::PurgeTasks(
    const v1::PurgeTasksRequest& request) const {
  return Call(channel_, &Tasks::PurgeTasks, request);
}

absl::StatusOr<v1::CreateScheduleResponse> Admin::CreateSchedule(
    const v1::CreateScheduleRequest& request) const {
  return Call(channel_, &Schedules::CreateSchedule, request);
}

absl::StatusOr<v1::GetScheduleResponse> Admin::GetSchedule(
    const v1::GetScheduleRequest& request) const {
  return Call(channel_, &Schedules::GetSchedule, request);
}

absl::StatusOr<v1::ListSchedulesResponse> Admin::ListSchedules(
    const v1::ListSchedulesRequest& request) const {
  return Call(channel_, &Schedules::ListSchedules, request);
}

absl::StatusOr<v1::DeleteScheduleResponse> Admin::DeleteSchedule(
    const v1::DeleteScheduleRequest& request) const {
  return Call(channel_, &Schedules::DeleteSchedule, request);
}

absl::StatusOr<v1::ListPluginsResponse> Admin::ListPlugins(
    const v1::ListPluginsRequest& request) const {
  return Call(channel_, &Plugins::ListPlugins, request);
}

absl::StatusOr<v1::ReloadPluginsResponse> Admin::ReloadPlugins(
    const v1::ReloadPluginsRequest& request) const {
  return Call(channel_, &Plugins::ReloadPlugins, request);
}

absl::StatusOr<v1::WaitTaskResponse> Admin::WaitTask(const v1::WaitTaskRequest& request,
                                                     Timeout timeout) const {
  return Call(channel_, &Tasks::WaitTask, request, timeout);
}

absl::StatusOr<std::string> Admin::ReadOutput(uint64_t id) const {
  grpc::ClientContext context;
  channel_.Prepare(context);
  v1::ReadOutputRequest request;
  request.set_id(id);
  Tasks tasks(channel_.get());
  const auto reader = tasks.ReadOutput(&context, request);
  std::string output;
  for (v1::ReadOutputResponse response; reader->Read(&response);) output += response.chunk();
  if (const grpc::Status status = reader->Finish(); !status.ok()) {
    return channel_.Conclude(context, status);
  }
  return output;
}

absl::Status Admin::WatchTasks(
    const v1::WatchTasksRequest& request,
    const std::function<bool(const v1::WatchTasksResponse&)>& read) const {
  grpc::ClientContext context;  // Cancels the call if it is left early.
  channel_.Prepare(context);
  Tasks tasks(channel_.get());
  const auto reader = tasks.WatchTasks(&context, request);
  for (v1::WatchTasksResponse response; reader->Read(&response);) {
    if (!read(response)) return absl::OkStatus();
  }
  return channel_.Conclude(context, reader->Finish());
}

absl::Status Admin::CancelTasks(std::span<const v1::IdRange> ids, Timeout timeout) const {
  grpc::ClientContext context;
  channel_.Prepare(context, timeout);
  Tasks tasks(channel_.get());
  const auto stream = tasks.Stream(&context);
  while (!ids.empty()) {
    const auto some = ids.first(std::min(ids.size(), internal::kMaxRangesInMessage));
    ids = ids.subspan(some.size());
    v1::StreamRequest request;
    request.mutable_cancel()->Add(some.begin(), some.end());
    if (!stream->Write(request)) break;
  }
  stream->WritesDone();
  return channel_.Conclude(context, stream->Finish());
}

absl::StatusOr<bool> Admin::CheckHealth(std::chrono::nanoseconds timeout) const {
  namespace health = grpc::health::v1;
  const auto answer =
      Call(channel_, &health::Health::Stub::Check, health::HealthCheckRequest(), timeout);
  if (absl::IsDeadlineExceeded(answer.status())) return channel_.Unreachable("it does not answer");
  if (!answer.ok()) return answer.status();
  return answer->status() == health::HealthCheckResponse::SERVING;
}

}  // namespace spool::client
