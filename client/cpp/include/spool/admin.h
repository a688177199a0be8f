// The daemon's other calls, as the .proto files describe them. `Client::admin()` gives one.

#ifndef SPOOL_ADMIN_H_
#define SPOOL_ADMIN_H_

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "spool/v1/plugin.pb.h"
#include "spool/v1/pool.pb.h"
#include "spool/v1/refusal.pb.h"
#include "spool/v1/schedule.pb.h"
#include "spool/v1/task.pb.h"

namespace spool::client {

namespace internal {
class Channel;
}

// Why the daemon refused, if `status` is a refusal that came with a reason.
v1::Reason ReasonOf(const absl::Status& status);

// OK for a task that succeeded; otherwise what `TaskFuture::Get` gives for this finished task.
absl::Status StatusOf(const v1::Task& task);

// Every call blocks until it is answered, and may be made from any thread.
class Admin {
 public:
  template <typename T>
  using Answer = absl::StatusOr<T>;
  using Timeout = std::optional<std::chrono::nanoseconds>;

  explicit Admin(const internal::Channel& channel) : channel_(channel) {}

  Answer<v1::CreatePoolResponse> CreatePool(const v1::CreatePoolRequest& request) const;
  Answer<v1::GetPoolResponse> GetPool(const v1::GetPoolRequest& request) const;
  Answer<v1::ListPoolsResponse> ListPools(const v1::ListPoolsRequest& request) const;
  Answer<v1::UpdatePoolResponse> UpdatePool(const v1::UpdatePoolRequest& request) const;
  Answer<v1::DeletePoolResponse> DeletePool(const v1::DeletePoolRequest& request) const;
  Answer<v1::PausePoolResponse> PausePool(const v1::PausePoolRequest& request) const;
  Answer<v1::ResumePoolResponse> ResumePool(const v1::ResumePoolRequest& request) const;
  Answer<v1::ShutdownResponse> Shutdown(const v1::ShutdownRequest& request) const;
  Answer<v1::ShutdownNowResponse> ShutdownNow(const v1::ShutdownNowRequest& request) const;
  Answer<v1::AwaitTerminationResponse> AwaitTermination(
      const v1::AwaitTerminationRequest& request) const;
  Answer<v1::GetStatsResponse> GetStats(const v1::GetStatsRequest& request) const;

  Answer<v1::GetTaskResponse> GetTask(const v1::GetTaskRequest& request) const;
  Answer<v1::WaitTaskResponse> WaitTask(const v1::WaitTaskRequest& request,
                                        Timeout timeout = {}) const;
  Answer<v1::CancelTaskResponse> CancelTask(const v1::CancelTaskRequest& request) const;
  Answer<v1::RetryTaskResponse> RetryTask(const v1::RetryTaskRequest& request) const;
  Answer<v1::ListTasksResponse> ListTasks(const v1::ListTasksRequest& request) const;
  Answer<v1::PurgeTasksResponse> PurgeTasks(const v1::PurgeTasksRequest& request) const;
  // Passes each answer to `read`, until that returns false or throws, or the stream ends.
  absl::Status WatchTasks(const v1::WatchTasksRequest& request,
                          const std::function<bool(const v1::WatchTasksResponse&)>& read) const;
  // A task's whole result, of any size.
  Answer<std::string> ReadOutput(uint64_t id) const;
  // Cancels many tasks in one call.
  absl::Status CancelTasks(std::span<const v1::IdRange> ids, Timeout timeout = {}) const;

  Answer<v1::CreateScheduleResponse> CreateSchedule(const v1::CreateScheduleRequest& request) const;
  Answer<v1::GetScheduleResponse> GetSchedule(const v1::GetScheduleRequest& request) const;
  Answer<v1::ListSchedulesResponse> ListSchedules(const v1::ListSchedulesRequest& request) const;
  Answer<v1::DeleteScheduleResponse> DeleteSchedule(const v1::DeleteScheduleRequest& request) const;

  Answer<v1::ListPluginsResponse> ListPlugins(const v1::ListPluginsRequest& request) const;
  Answer<v1::ReloadPluginsResponse> ReloadPlugins(const v1::ReloadPluginsRequest& request) const;

  // Whether the daemon is serving. One that does not answer in time counts as unreachable.
  Answer<bool> CheckHealth(std::chrono::nanoseconds timeout) const;

 private:
  const internal::Channel& channel_;
};

}  // namespace spool::client

#endif  // SPOOL_ADMIN_H_
