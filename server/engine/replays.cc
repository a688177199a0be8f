#include "server/engine/replays.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <iterator>
#include <memory>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/engine/limits.h"
#include "server/engine/refusal.h"
#include "server/engine/submission.h"
#include "server/engine/task_directory.h"
#include "server/status_macros.h"

namespace spool::server {

namespace {

constexpr size_t kPageTasks = 1'000;
constexpr size_t kListedInputBytes = 16 * kKiB;
constexpr std::chrono::milliseconds kStopCheck{100};

std::string RequestIdFor(TaskId original) {
  return absl::StrCat(std::string(kReplayPrefix), original);
}

class IdObserver final : public SubmissionObserver {
 public:
  bool WantsOutcomes() const override { return false; }
  void OnAccepted(const BatchHeader& batch) override { id.set_value(batch.first_id); }
  void OnRefused(uint32_t /*index*/, uint32_t /*count*/, const absl::Status& why) override {
    id.set_value(why);
  }
  void OnOutcomes(const BatchHeader& /*batch*/, const OutcomeBlock& /*block*/) override {}
  void OnLost(const absl::Status& /*why*/) override {}

  std::promise<absl::StatusOr<TaskId>> id;
};

// Submits replays without waiting for each, so that they share their syncs.
class Replayer {
 public:
  explicit Replayer(PoolRegistry& pools) : pools_(pools), directory_(pools) {}

  // 0 if it has none.
  absl::StatusOr<TaskId> ReplayOf(const TaskInfo& task) const {
    SPOOL_ASSIGN_OR_RETURN(const auto pool, pools_.Find(task.pool));
    SPOOL_ASSIGN_OR_RETURN(const auto batches,
                           pool->recorder().store().FindRequest(task.pool, RequestIdFor(task.id)));
    return batches.empty() ? 0 : batches.front().first_id;
  }

  absl::Status Start(TaskInfo task) {
    if (task.input.size() < task.input_size) {
      SPOOL_ASSIGN_OR_RETURN(task, directory_.Get(task.id, SIZE_MAX));
    }
    const TaskOptions& options = task.options;
    SubmitSpec spec{.pool = task.pool,
                    .type = task.type,
                    .body = {Inputs(std::move(task.input)), Inputs(task.key)},
                    .attempts = {options.timeout, options.retries, options.backoff},
                    .priority = options.priority,
                    .no_result = options.no_result,
                    .request_id = RequestIdFor(task.id),
                    .replay = true};
    if (options.has_dependencies) {
      SPOOL_RETURN_IF_ERROR(Finish());  // It may come after one of those.
      SPOOL_ASSIGN_OR_RETURN(spec.body.after, LatestOf(task));
      spec.after_any_outcome = options.after_any_outcome && !spec.body.after.empty();
      spec.append_results = options.append_results;
    }
    const auto observer = std::make_shared<IdObserver>();
    pending_.push_back({task.id, observer->id.get_future(),
                        std::make_shared<Submission>(pools_, std::move(spec), observer)});
    pending_.back().submission->Start();
    return absl::OkStatus();
  }

  // Waits for all that were started. Returns the first refusal.
  absl::Status Finish() {
    absl::Status status;
    for (Pending& pending : std::exchange(pending_, {})) {
      while (pending.id.wait_for(kStopCheck) == std::future_status::timeout) {
        if (pools_.context().interrupting()) return pools_.context().CheckNotDraining();
      }
      const absl::StatusOr<TaskId> id = pending.id.get();
      if (id.ok()) replays.push_back({pending.original, *id});
      status.Update(id.status());
    }
    return status;
  }

  std::vector<Replayed> replays;

 private:
  struct Pending {
    TaskId original = 0;
    std::future<absl::StatusOr<TaskId>> id;
    std::shared_ptr<Submission> submission;
  };

  // What the task came after, each replaced by its latest replay. One that has been forgotten is
  // left out, unless its result is needed.
  absl::StatusOr<std::vector<TaskId>> LatestOf(const TaskInfo& task) const {
    SPOOL_ASSIGN_OR_RETURN(const std::vector<TaskId> ids, directory_.DependenciesOf(task.id));
    std::vector<TaskId> latest;
    for (TaskId id : ids) {
      absl::StatusOr<TaskInfo> earlier = directory_.Get(id, 0);
      while (earlier.ok() && earlier->state > TaskState::kSucceeded) {
        SPOOL_ASSIGN_OR_RETURN(const TaskId replay, ReplayOf(*earlier));
        if (replay == 0) break;
        earlier = directory_.Get(id = replay, 0);
      }
      if (!absl::IsNotFound(earlier.status()) || task.options.append_results) latest.push_back(id);
    }
    return latest;
  }

  PoolRegistry& pools_;
  const TaskDirectory directory_;
  std::vector<Pending> pending_;
};

absl::Status CheckReplayable(TaskState state) {
  if (state > TaskState::kSucceeded) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("only a task that has ended without succeeding can be retried, not one that is ",
                   NameOf(state)));
}

}  // namespace

absl::StatusOr<Replayed> ReplayTask(PoolRegistry& pools, TaskId id) {
  SPOOL_ASSIGN_OR_RETURN(TaskInfo task, TaskDirectory(pools).Get(id, SIZE_MAX));
  SPOOL_RETURN_IF_ERROR(CheckReplayable(task.state));
  Replayer replayer(pools);
  SPOOL_ASSIGN_OR_RETURN(const TaskId earlier, replayer.ReplayOf(task));
  if (earlier != 0) return Replayed{id, earlier};
  SPOOL_RETURN_IF_ERROR(replayer.Start(std::move(task)));
  SPOOL_RETURN_IF_ERROR(replayer.Finish());
  return replayer.replays.front();
}

absl::StatusOr<ReplayPage> ReplayTasks(PoolRegistry& pools, const ReplayFilter& filter) {
  std::set states(filter.states.begin(), filter.states.end());
  if (states.empty()) states = {TaskState::kFailed, TaskState::kTimedOut};
  std::vector<TaskInfo> tasks;
  for (const TaskState state : states) {
    SPOOL_RETURN_IF_ERROR(CheckReplayable(state));
    SPOOL_ASSIGN_OR_RETURN(auto listed,
                           TaskDirectory(pools).List({.pool = filter.pool,
                                                      .state = state,
                                                      .after = filter.after,
                                                      .limit = kPageTasks + 1,
                                                      .inline_limit = kListedInputBytes}));
    std::ranges::move(listed, std::back_inserter(tasks));
  }
  std::erase_if(tasks, [&](const TaskInfo& task) { return task.id >= filter.before; });
  std::ranges::sort(tasks, {}, &TaskInfo::id);
  ReplayPage page;
  if (tasks.size() > kPageTasks) {
    tasks.resize(kPageTasks);
    page.resume_after = tasks.back().id;
  }
  Replayer replayer(pools);
  for (TaskInfo& task : tasks) {
    if (!filter.type.empty() && task.type != filter.type) continue;
    if (task.error.find(filter.error_contains) == std::string::npos) continue;
    SPOOL_ASSIGN_OR_RETURN(const TaskId earlier, replayer.ReplayOf(task));
    if (earlier == 0) SPOOL_RETURN_IF_ERROR(replayer.Start(std::move(task)));
  }
  SPOOL_RETURN_IF_ERROR(replayer.Finish());
  page.replays = std::move(replayer.replays);
  return page;
}

}  // namespace spool::server
