#include "client/cpp/ledger.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "client/cpp/status.h"

namespace spool::client::internal {

void Ledger::Add(std::shared_ptr<Batch> batch) {
  const uint32_t size = batch->size();
  submissions_.push_back({.batch = std::move(batch), .unanswered = size});
}

template <typename Answer>
std::shared_ptr<Batch> Ledger::Answered(const Answer& answer) {
  const uint64_t position = answer.submission() - first_submission_;
  if (position >= submissions_.size()) return nullptr;
  Submission& submission = submissions_[position];
  if (answer.count() == 0 || answer.count() > submission.unanswered ||
      answer.index() > submission.batch->size() - answer.count()) {
    return nullptr;
  }
  std::shared_ptr<Batch> batch = submission.batch;
  submission.unanswered -= answer.count();
  for (; !submissions_.empty() && submissions_.front().unanswered == 0; ++first_submission_) {
    submissions_.pop_front();
  }
  return batch;
}

template <typename Complete>
void Ledger::Finished(uint64_t id, Runs::iterator& hint, Complete complete) {
  const auto covers = [&] { return hint != runs_.end() && id - hint->first < hint->second.count; };
  if (!covers()) {
    hint = runs_.upper_bound(id);
    if (hint != runs_.begin()) --hint;
  }
  for (bool again = covers(); again;) {
    Run& run = hint->second;
    const uint32_t index = run.index + (id - hint->first);
    if (run.batch->Reached(index, Stage::kComplete)) return;
    again = run.count == 1 && runs_.count(id) > 1;
    complete(*run.batch, index, !again);
    if (--run.unfinished == 0) hint = runs_.erase(hint);
    if (again) hint = runs_.find(id);
  }
}

bool Ledger::Apply(v1::StreamResponse& response) {
  for (const v1::Acceptance& accepted : response.accepted()) {
    std::shared_ptr<Batch> batch = Answered(accepted);
    if (batch == nullptr) return false;
    for (uint32_t i = 0; i < accepted.count(); ++i) {
      batch->Accept(accepted.index() + i, accepted.first_id() + i);
    }
    if (batch->options().detach) continue;
    runs_.emplace(accepted.first_id(), Run{.batch = std::move(batch),
                                           .index = accepted.index(),
                                           .count = accepted.count(),
                                           .unfinished = accepted.count()});
  }
  for (const v1::Refusal& refused : response.refused()) {
    const std::shared_ptr<Batch> batch = Answered(refused);
    if (batch == nullptr) return false;
    FailRest(*batch, refused.index(), refused.count(),
             Refused(static_cast<absl::StatusCode>(refused.code()), refused.reason(),
                     refused.message()));
  }

  if (response.succeeded_ids_size() != response.outputs_size()) return false;
  auto hint = runs_.begin();
  for (int i = 0; i < response.outputs_size(); ++i) {
    std::string& output = *response.mutable_outputs(i);
    Finished(response.succeeded_ids(i), hint, [&](Batch& batch, uint32_t index, bool last) {
      if (last) return batch.Succeed(index, output);
      std::string copy = output;
      batch.Succeed(index, copy);
    });
  }
  for (const v1::Task& task : response.finished()) {
    Finished(task.id(), hint,
             [&](Batch& batch, uint32_t index, bool) { batch.Finish(index, task); });
  }
  return true;
}

bool Ledger::HasUnfinished() const {
  return std::ranges::any_of(runs_, [](const auto& entry) { return !entry.second.taken; });
}

IdRanges Ledger::TakeUnfinished() {
  IdRanges ids;
  for (auto& [first, run] : runs_) {
    if (std::exchange(run.taken, true)) continue;
    for (uint32_t i = 0; i < run.count; ++i) {
      if (!run.batch->Reached(run.index + i, Stage::kComplete)) AppendId(ids, first + i);
    }
  }
  // Cancelling the running tasks first would only make way for the queued ones.
  std::ranges::reverse(ids);
  return ids;
}

void Ledger::Withdraw(size_t count, const absl::Status& status) {
  for (; count > 0 && !submissions_.empty(); --count, submissions_.pop_back()) {
    Batch& batch = *submissions_.back().batch;
    FailRest(batch, 0, batch.size(), status);
  }
}

void Ledger::FailAll(const absl::Status& status) {
  Withdraw(submissions_.size(), status);
  for (const auto& [first, run] : runs_) FailRest(*run.batch, run.index, run.count, status);
  runs_.clear();
}

void Ledger::FailRest(Batch& batch, uint32_t index, uint32_t count, const absl::Status& status) {
  for (uint32_t i = index; i < index + count; ++i) {
    if (!batch.Reached(i, Stage::kComplete)) batch.Fail(i, status);
  }
}

}  // namespace spool::client::internal
