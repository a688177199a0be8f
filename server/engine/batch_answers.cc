// The half of Batch that faces clients, who are shown only what has been stored.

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
    entry_.Write(batch_->header_, *batch_->inputs_, pool.context().Now(), writer);
    if (pool.recorder().store().durable()) writer.AddCounts(pool.name(), entry_.counts);
  }

  void Committed() override { batch_->Committed(entry_); }
  void Failed(const absl::Status& cause) override { batch_->FailedToStore(cause); }

 private:
  const std::shared_ptr<Batch> batch_;
  const LedgerEntry entry_;
};

std::unique_ptr<Recorder::Change> Batch::TakeChange() {
  Lock lock(mutex_);
  LedgerEntry entry = ledger_.TakeEntry(pool_->recorder().store().durable());
  lock.unlock();
  return std::make_unique<Change>(shared_from_this(), std::move(entry));
}

void Batch::Committed(const LedgerEntry& entry) {
  // Whoever sees an outcome must find it counted, and the batch's room free.
  pool_->Count(entry.counts);
  if (entry.finishes_batch) input_bytes_ = {};

  std::vector<std::pair<std::shared_ptr<Watcher>, TaskInfo>> answers;
  Lock lock(mutex_);
  stored_ = true;
  const auto submitter = std::exchange(submitter_, nullptr);
  const auto claim = std::exchange(claim_, nullptr);
  if (submitter && submitter->WantsOutcomes()) followers_.push_back(submitter);
  const auto followers = followers_;
  for (const OutcomeBlock& block : entry.blocks) {
    block.ForEach([&](const Outcome& outcome, std::string_view payload) {
      slots_[outcome.index].recorded = true;
      if (watchers_.empty()) return;
      while (const auto node = watchers_.extract(outcome.index)) {
        const std::shared_ptr<Watcher> watcher = node.mapped().lock();
        if (!watcher) continue;
        answers.emplace_back(watcher, Describe(header_, outcome, payload, watcher->inline_limit));
      }
    });
  }
  lock.unlock();

  if (entry.finishes_batch) pool_->RemoveBatch(*this);
  if (submitter) submitter->OnAccepted(header_);
  for (const auto& follower : followers) {
    for (const OutcomeBlock& block : entry.blocks) follower->OnOutcomes(header_, block);
  }
  for (auto& [watcher, task] : answers) {
    if (task.state != TaskState::kSucceeded) AddInput(task, watcher->inline_limit);
    watcher->done(std::move(task));
  }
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
  AddInput(task, inline_limit);
  if (task.state == TaskState::kWaiting) {
    task.waiting_for = type_ != nullptr ? "its due time" : "a plugin that provides its type";
  }
  if (task.state == TaskState::kRunning) task.attempts = 1;
  for (const Attempt* attempt : attempts_) {
    if (attempt->index != index) continue;
    task.started = attempt->started;
    task.caller_ran = attempt->by_caller;
    task.overdue = attempt->stop.Token().StopRequested();
  }
  return task;
}

void Batch::AddInput(TaskInfo& task, size_t inline_limit) const {
  const std::string_view input = (*inputs_)[task.id - ids_.first];
  task.input_size = input.size();
  if (input.size() <= inline_limit) task.input = input;
}

Subscription Batch::Watch(TaskId id, size_t inline_limit, std::function<void(TaskInfo)> done) {
  const Lock lock(mutex_);
  if (!Visible(id)) return nullptr;
  const uint32_t index = id - ids_.first;
  // Clients that poll a long task with short deadlines must not pile up.
  for (auto [entry, end] = watchers_.equal_range(index); entry != end && entry->second.expired();) {
    entry = watchers_.erase(entry);
  }
  auto watcher = std::make_shared<Watcher>(Watcher{inline_limit, std::move(done)});
  watchers_.emplace(index, watcher);
  return watcher;
}

std::vector<bool> Batch::Follow(std::shared_ptr<SubmissionObserver> observer) {
  const Lock lock(mutex_);
  std::erase_if(followers_, [](const auto& follower) { return !follower->WantsOutcomes(); });
  followers_.push_back(std::move(observer));
  std::vector<bool> to_come;
  to_come.reserve(slots_.size());
  for (const Slot& slot : slots_) to_come.push_back(!slot.recorded);
  return to_come;
}

}  // namespace spool::server
