#include <memory>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "server/engine/replays.h"
#include "server/rpc/calls.h"
#include "server/rpc/messages.h"
#include "server/rpc/services.h"
#include "server/rpc/task_calls.h"
#include "server/status_macros.h"
#include "spool/v1/task.grpc.pb.h"

namespace spool::server {

namespace {

constexpr size_t kMaxListedBytes = 16 * kKiB;

template <typename Response>
absl::Status Show(absl::StatusOr<TaskInfo> task, Response* response) {
  SPOOL_RETURN_IF_ERROR(task.status());
  ToProto(*std::move(task), *response->mutable_task());
  return absl::OkStatus();
}

absl::Status BadPageToken() {
  return Refuse(Reason::kInvalid, "page_token must be the next_page_token of an earlier page");
}

// `next_id` is above every task that there is now.
absl::StatusOr<ReplayFilter> FilterOf(const v1::RetryTaskRequest& request, TaskId next_id) {
  const v1::RetryFilter& given = request.filter();
  ReplayFilter filter{.pool = given.pool(),
                      .type = given.type(),
                      .error_contains = given.error_contains(),
                      .before = next_id};
  for (const int number : given.states()) {
    SPOOL_ASSIGN_OR_RETURN(const auto state, FromProto(static_cast<v1::TaskState>(number)));
    if (state) filter.states.push_back(*state);
  }
  if (request.page_token().empty()) return filter;
  const std::pair<std::string, std::string> ids = absl::StrSplit(request.page_token(), '-');
  if (!absl::SimpleAtoi(ids.first, &filter.after) ||
      !absl::SimpleAtoi(ids.second, &filter.before)) {
    return BadPageToken();
  }
  return filter;
}

class TaskService final : public v1::TaskService::CallbackService {
 public:
  explicit TaskService(Backend& backend) : backend_(backend), tasks_(backend.engine.tasks()) {}

  UnaryReactor* Submit(CallContext* context, const v1::SubmitRequest* request,
                       v1::SubmitResponse* response) override {
    return StartSubmit(backend_.engine, context, *request, *response);
  }

  UnaryReactor* Run(CallContext* context, const v1::RunRequest* request,
                    v1::RunResponse* response) override {
    return StartRun(backend_.engine, context, *request, *response);
  }

  grpc::ServerBidiReactor<v1::StreamRequest, v1::StreamResponse>* Stream(
      CallContext* context) override {
    return StartStream(backend_.engine, context);
  }

  grpc::ServerWriteReactor<v1::ReadOutputResponse>* ReadOutput(
      CallContext* context, const v1::ReadOutputRequest* request) override {
    return StartReadOutput(backend_, context, *request);
  }

  UnaryReactor* GetTask(CallContext* context, const v1::GetTaskRequest* request,
                        v1::GetTaskResponse* response) override {
    return AnswerOn(backend_.reads, context, [=, this] {
      return Show(tasks_.Get(request->id(), kMaxInlineBytes), response);
    });
  }

  UnaryReactor* WaitTask(CallContext* context, const v1::WaitTaskRequest* request,
                         v1::WaitTaskResponse* response) override {
    return ShowWhenFinished(context, request->id(), response);
  }

  UnaryReactor* CancelTask(CallContext* context, const v1::CancelTaskRequest* request,
                           v1::CancelTaskResponse* response) override {
    if (!tasks_.Cancel({request->id(), 1}))
      return ShowWhenFinished(context, request->id(), response);
    return AnswerOn(backend_.changes, context, [=, this]() -> absl::Status {
      SPOOL_RETURN_IF_ERROR(backend_.engine.pools().context().recorder(Storage::kDisk).Flush());
      return Show(tasks_.Get(request->id(), kMaxInlineBytes), response);
    });
  }

  UnaryReactor* RetryTask(CallContext* context, const v1::RetryTaskRequest* request,
                          v1::RetryTaskResponse* response) override {
    return AnswerOn(backend_.changes, context, [=, this] { return Retry(*request, *response); });
  }

  grpc::ServerWriteReactor<v1::WatchTasksResponse>* WatchTasks(
      CallContext* context, const v1::WatchTasksRequest* request) override {
    return StartWatch(backend_.engine, context, *request);
  }

  UnaryReactor* ListTasks(CallContext* context, const v1::ListTasksRequest* request,
                          v1::ListTasksResponse* response) override {
    return AnswerOn(backend_.reads, context, [=, this] { return List(*request, *response); });
  }

  UnaryReactor* PurgeTasks(CallContext* context, const v1::PurgeTasksRequest* request,
                           v1::PurgeTasksResponse* response) override {
    return AnswerOn(backend_.changes, context, [=, this]() -> absl::Status {
      SPOOL_ASSIGN_OR_RETURN(const auto state, FromProto(request->state()));
      SPOOL_ASSIGN_OR_RETURN(const uint64_t purged, tasks_.Purge(request->pool(), state));
      response->set_purged(purged);
      return absl::OkStatus();
    });
  }

 private:
  template <typename Response>
  UnaryReactor* ShowWhenFinished(CallContext* context, TaskId id, Response* response) {
    const std::shared_ptr<HeldCall> call = HeldCall::Hold(context);
    call->Keep(tasks_.Wait(id, kMaxInlineBytes, [call, response](absl::StatusOr<TaskInfo> task) {
      call->Answer([&] { return Show(std::move(task), response); });
    }));
    return call.get();
  }

  absl::Status List(const v1::ListTasksRequest& request, v1::ListTasksResponse& response) const {
    const size_t size = PageSize(request.page_size());
    // One more than fits, to learn whether this page is the last.
    TaskQuery query{.pool = request.pool(), .limit = size + 1, .inline_limit = kMaxListedBytes};
    SPOOL_ASSIGN_OR_RETURN(query.state, FromProto(request.state()));
    if (!request.page_token().empty() && !absl::SimpleAtoi(request.page_token(), &query.after)) {
      return BadPageToken();
    }
    SPOOL_ASSIGN_OR_RETURN(auto tasks, tasks_.List(query));
    size_t bytes = 0;
    for (size_t i = 0; i < tasks.size(); ++i) {
      if (i == size || bytes > kMaxPageBytes) {
        response.set_next_page_token(std::to_string(response.tasks().rbegin()->id()));
        break;
      }
      v1::Task& task = *response.add_tasks();
      ToProto(std::move(tasks[i]), task);
      bytes += task.ByteSizeLong();
    }
    return absl::OkStatus();
  }

  absl::Status Retry(const v1::RetryTaskRequest& request, v1::RetryTaskResponse& response) const {
    PoolRegistry& pools = backend_.engine.pools();
    ReplayPage page;
    if (request.has_filter()) {
      SPOOL_ASSIGN_OR_RETURN(const auto filter, FilterOf(request, pools.context().ids().next()));
      SPOOL_ASSIGN_OR_RETURN(page, ReplayTasks(pools, filter));
      if (page.resume_after != 0) {
        response.set_next_page_token(absl::StrCat(page.resume_after, "-", filter.before));
      }
    } else {
      SPOOL_ASSIGN_OR_RETURN(page.replays.emplace_back(), ReplayTask(pools, request.id()));
    }
    for (const Replayed& replayed : page.replays) {
      v1::Replay& replay = *response.add_replays();
      replay.set_original_id(replayed.original);
      replay.set_id(replayed.replay);
    }
    return absl::OkStatus();
  }

  Backend& backend_;
  TaskDirectory& tasks_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeTaskService(Backend& backend) {
  return std::make_unique<TaskService>(backend);
}

}  // namespace spool::server
