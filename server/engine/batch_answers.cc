// The side of Batch that faces clients, who are shown only what has been stored.

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/engine/batch.h"
#include "server/engine/pool.h"
#include "server/engine/refusal.h"

namespace spool::server {

class Batch::Change final : public Recorder::Change {
 public:
  Change(std::shared_ptr<Batch> batch, LedgerEntry entry)
      : batch_(std::move(batch)), entry_(std::move(entry)) {}

  void Write(StoreWriter& writer) override {
    const Pool& pool = *batch_->pool_;
    if (pool.forgotten()) return;
    entry_.Write(batch_->header_, *batch_->body_, pool.context().Now(), writer);
    if (batch_->durable()) writer.AddCounts(pool.name(), entry_.counts);
  }

  void Committed() override { batch_->Committed(entry_); }
  void Failed(const absl::Status& cause) override { batch_->FailedToStore(cause); }

 private:
  const std::shared_ptr<Batch> batch_;
  const LedgerEntry entry_;
};

std::unique_ptr<Recorder::Change> Batch::TakeChange() {
  Lock lock(mutex_);
  LedgerEntry entry = ledger_.TakeEntry(durable());
  published_ = Ledger::Due::kNot;
  lock.unlock();
  return std::make_unique<Change>(shared_from_this(), std::move(entry));
}

void Batch::Committed(const LedgerEntry& entry) {
  // Whoever sees an outcome must find it counted, and the batch's room free.
  pool_->Count(entry.counts);
  if (entry.finishes_batch) input_bytes_ = {};

  std::vector<std::pair<std::shared_ptr<Watcher>, TaskInfo>> answers;
  Lock lock(mutex_);
  if (!std::exchange(stored_, true)) AnnounceStored();
  const auto submitter = std::exchange(submitter_, nullptr);
  const auto claim = std::exchange(claim_, nullptr);
  if (submitter && submitter->WantsOutcomes()) followers_.push_back(submitter);
  const auto followers = followers_;
  ChangeFeed& feed = pool_->changes();
  for (const OutcomeBlock& block : entry.blocks) {
    block.ForEach([&](const Outcome& outcome, std::string_view payload) {
      slots_[outcome.index].recorded = true;
      if (feed.watched()) {
        feed.Publish({ids_.first + outcome.index, header_.type, outcome.state, outcome.finished,
                      ErrorOf(outcome, payload)});
      }
      if (watchers_.empty()) return;
      while (const auto node = watchers_.extract(outcome.index)) {
        const std::shared_ptr<Watcher> watcher = node.mapped().lock();
        if (!watcher) continue;
        TaskInfo task = Describe(header_, block, outcome, payload, watcher->inline_limit);
        AddDetails(task, watcher->inline_limit);
        answers.emplace_back(watcher, std::move(task));
      }
    });
  }
  if (entry.finishes_batch) {
    for (const TimerId timer : {delay_timer_, deadline_timer_}) {
      if (timer) pool_->context().CancelTimer(timer);
    }
  }
  lock.unlock();

  if (header_.options.has_keys) {
    for (const OutcomeBlock& block : entry.blocks) {
      for (const Outcome& outcome : block.outcomes) LeaveKeyLine(outcome.index);
    }
  }
  if (entry.finishes_batch) pool_->RemoveBatch(*this);
  if (submitter) submitter->OnAccepted(header_);
  for (const auto& follower : followers) {
    for (const OutcomeBlock& block : entry.blocks) follower->OnOutcomes(header_, block);
  }
  for (auto& [watcher, task] : answers) watcher->done(std::move(task));
}

void Batch::FailedToStore(const absl::Status& cause) {
  Lock lock(mutex_);
  const auto submitter = std::exchange(submitter_, nullptr);
  lock.unlock();
  if (!submitter) return;
  submitter->OnRefused(header_.request_index, header_.count,
                       Refuse(Reason::kOutcomeUnknown,
                              absl::StrCat("outcome unknown: retry with the same request id. The "
                                           "journal could not be written: ",
                                           cause.message())));
}

void Batch::SetState(uint32_t index, TaskState state) {
  slots_[index].state = state;
  if (stored_ && pool_->changes().watched()) {
    pool_->changes().Publish({ids_.first + index, header_.type, state, pool_->context().Now()});
  }
}

// Catches watchers up with what the tasks did while their ids could not be shown.
void Batch::AnnounceStored() {
  if (!pool_->changes().watched()) return;
  for (uint32_t index = 0; index < header_.count; ++index) {
    const TaskState state = slots_[index].state;
    if (state == TaskState::kRunning) SetState(index, TaskState::kQueued);
    SetState(index, state);
  }
}

bool Batch::Visible(TaskId id) const {
  return stored_ && header_.ids().Contains(id) && !slots_[id - ids_.first].recorded;
}

std::optional<TaskInfo> Batch::Find(TaskId id, size_t inline_limit) const {
  const Lock lock(mutex_);
  if (!Visible(id)) return std::nullopt;
  return DescribeLive(id - ids_.first, inline_limit);
}

void Batch::List(const TaskQuery& query, std::vector<TaskInfo>& tasks) const {
  const Lock lock(mutex_);
  for (TaskId id = std::max(query.after + 1, ids_.first);
       id < ids_.end() && tasks.size() < query.limit; ++id) {
    const uint32_t index = id - ids_.first;
    if (!Visible(id) || (query.state && slots_[index].state != query.state)) continue;
    tasks.push_back(DescribeLive(index, query.inline_limit));
  }
}

TaskInfo Batch::DescribeLive(uint32_t index, size_t inline_limit) const {
  TaskInfo task = Describe(header_, index);
  task.state = slots_[index].state;
  task.attempts = AttemptsMade(index) + (task.state == TaskState::kRunning ? 1 : 0);
  task.waiting_for = DescribeWaits(index);
  AddDetails(task, inline_limit);
  if ((slots_[index].waits & kBackoff) != 0) task.options.due = task.retried.back().retry_at;
  for (const Attempt* attempt : attempts_) {
    if (attempt->index != index) continue;
    task.started = attempt->started;
    task.caller_ran = attempt->by_caller;
    task.overdue = attempt->stop.Token().StopRequested();
    task.progress = attempt->progress;
    if (const std::string* version = attempt->version) task.plugin_version = *version;
  }
  return task;
}

void Batch::AddDetails(TaskInfo& task, size_t inline_limit) const {
  const uint32_t index = task.id - ids_.first;
  if (const auto retries = retries_.find(index); retries != retries_.end()) {
    task.retried = retries->second.attempts;
  }
  if (task.state == TaskState::kSucceeded) return;
  const std::string_view input = body_->inputs[index];
  task.input_size = input.size();
  if (input.size() <= inline_limit) task.input = input;
  task.key = body_->KeyOf(index);
}

Subscription Batch::Watch(TaskId id, size_t inline_limit, std::function<void(TaskInfo)> done) {
  const Lock lock(mutex_);
  if (!Visible(id) || pool_->forgotten()) return nullptr;
  const uint32_t index = id - ids_.first;
  // Clients that poll a long task with short deadlines must not pile up.
  for (auto last = watchers_.upper_bound(index);
       last != watchers_.begin() && std::prev(last)->second.expired();) {
    watchers_.erase(std::prev(last));
  }
  auto watcher = std::make_shared<Watcher>(Watcher{inline_limit, std::move(done)});
  watchers_.emplace(index, watcher);
  return watcher;
}

void Batch::DismissWatchers() {
  Lock lock(mutex_);
  const auto watchers = std::exchange(watchers_, {});
  lock.unlock();
  for (const auto& [index, weak] : watchers) {
    const std::shared_ptr<Watcher> watcher = weak.lock();
    if (!watcher) continue;
    TaskInfo task = Describe(header_, index);
    task.state = TaskState::kCancelled;
    task.error = "its pool was deleted";
    watcher->done(std::move(task));
  }
}

std::vector<bool> Batch::Follow(std::shared_ptr<SubmissionObserver> observer) {
  const Lock lock(mutex_);
  std::erase_if(followers_, [](const auto& follower) { return !follower->WantsOutcomes(); });
  followers_.push_back(std::move(observer));
  std::vector<bool> to_come(header_.count);
  for (uint32_t index = 0; index < header_.count; ++index) to_come[index] = !slots_[index].recorded;
  return to_come;
}

}  // namespace spool::server
