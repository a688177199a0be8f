#include "server/engine/dependencies.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/engine/batch.h"
#include "server/engine/limits.h"
#include "server/engine/refusal.h"
#include "server/engine/task_directory.h"
#include "server/status_macros.h"

namespace spool::server {

namespace {

constexpr char kCause[] = "not run, because task ";

std::vector<TaskId> SortedOnce(std::vector<TaskId> ids) {
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

// Null if it is not among `tasks`, which are in order of id.
const TaskInfo* Among(const std::vector<TaskInfo>& tasks, TaskId id) {
  const auto task = std::ranges::lower_bound(tasks, id, {}, &TaskInfo::id);
  return task != tasks.end() && task->id == id ? &*task : nullptr;
}

// However long a chain is, this names the task before, and the one that began it with its error.
std::string WhyNotRun(const TaskInfo& task) {
  constexpr std::string_view kRoot = "; the first cause: task ";
  const std::string ended = absl::StrCat(task.id, " ended as ", NameOf(task.state));
  if (task.attempts > 0 || !task.error.starts_with(kCause)) {
    return absl::StrCat(kCause, ended, ": ", task.error);
  }
  const size_t root = task.error.find(kRoot);
  return absl::StrCat(
      kCause, ended, std::string(kRoot),
      task.error.substr(root == std::string::npos ? sizeof(kCause) - 1 : root + kRoot.size()));
}

}  // namespace

absl::Status Dependencies::Follow(bool durable) { return Start(durable, /*must_exist=*/true); }

absl::Status Dependencies::Resume() { return Start(/*durable=*/false, /*must_exist=*/false); }

absl::Status Dependencies::Start(bool durable, bool must_exist) {
  const TaskDirectory directory(pools_);
  const std::vector<TaskId> ids = SortedOnce(ids_);
  unfinished_ = ids.size();
  const auto finished = [weak = weak_from_this()](const TaskInfo& task) {
    if (const auto self = weak.lock()) self->Finished(task);
  };
  std::vector<TaskId> not_live;
  std::shared_ptr<Batch> batch;
  for (const TaskId id : ids) {
    if (!batch || !batch->ids().Contains(id)) batch = directory.LiveBatchOf(id);
    Subscription watching = batch ? batch->Watch(id, 0, finished) : nullptr;
    if (!watching) {
      not_live.push_back(id);
    } else if (durable && !batch->durable()) {
      return Refuse(Reason::kInvalid,
                    absl::StrCat("a task of a disk pool cannot wait for task ", id,
                                 ", which is in a memory pool and would be lost at a restart"));
    } else {
      watching_.push_back(std::move(watching));
    }
  }
  SPOOL_ASSIGN_OR_RETURN(const std::vector<TaskInfo> tasks, directory.FindFinished(not_live, 0));
  for (const TaskId id : not_live) {
    if (const TaskInfo* task = Among(tasks, id)) {
      Finished(*task);
    } else if (must_exist) {
      return Refuse(Reason::kUnknownTask, absl::StrCat("there is no task ", id,
                                                       " to come after: the id was never given "
                                                       "out, or the task expired or was purged"));
    } else {
      CountDown(absl::OkStatus());
    }
  }
  return absl::OkStatus();
}

void Dependencies::Finished(const TaskInfo& task) {
  const bool met = any_outcome_ || task.state == TaskState::kSucceeded;
  CountDown(met ? absl::OkStatus() : absl::CancelledError(WhyNotRun(task)));
}

void Dependencies::CountDown(absl::Status verdict) {
  std::unique_lock lock(mutex_);
  if (verdict_ || (--unfinished_ > 0 && verdict.ok())) return;
  verdict_ = verdict;
  const std::vector<Callback> callbacks = std::move(callbacks_);
  lock.unlock();
  for (const Callback& callback : callbacks) callback(verdict);
}

bool Dependencies::met() const {
  const std::lock_guard lock(mutex_);
  return verdict_ && verdict_->ok();
}

void Dependencies::NotifyWhenSettled(Callback callback) {
  std::unique_lock lock(mutex_);
  if (!verdict_) return callbacks_.push_back(std::move(callback));
  const absl::Status verdict = *verdict_;
  lock.unlock();
  callback(verdict);
}

std::string Dependencies::Describe() const {
  if (ids_.size() == 1) return absl::StrCat("task ", ids_.front());
  const std::lock_guard lock(mutex_);
  return absl::StrCat(unfinished_, " of the ", ids_.size(), " tasks that it comes after");
}

absl::StatusOr<std::string> Dependencies::AppendResults(std::string_view input) const {
  const TaskDirectory directory(pools_);
  const std::vector<TaskId> ids = SortedOnce(ids_);
  std::string whole(input);
  // The first pass reads sizes only, so that results which cannot fit are never loaded.
  for (const size_t inline_limit : {size_t{0}, kMaxInputBytes}) {
    SPOOL_ASSIGN_OR_RETURN(const auto tasks, directory.FindFinished(ids, inline_limit));
    size_t bytes = input.size();
    for (const TaskId id : ids_) {
      const TaskInfo* task = Among(tasks, id);
      if (task == nullptr || task->output_state == OutputState::kReleased) {
        return absl::NotFoundError(absl::StrCat(
            "the result of task ", id, " is gone: it was released, purged, expired or never kept"));
      }
      bytes += task->output_size;
      whole += task->output;
    }
    if (bytes > kMaxInputBytes) {
      return absl::ResourceExhaustedError(absl::StrCat("with the results appended, the input has ",
                                                       bytes, " bytes, over the limit of ",
                                                       kMaxInputBytes / kMiB, " MiB"));
    }
  }
  return whole;
}

}  // namespace spool::server
