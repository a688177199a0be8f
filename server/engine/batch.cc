#include "server/engine/batch.h"

#include <algorithm>
#include <utility>

#include "server/engine/pool.h"
#include "spool/task.h"

namespace spool::server {

std::shared_ptr<Batch> Batch::Create(const std::shared_ptr<Pool>& pool, Parts parts) {
  auto batch = std::make_shared<Batch>(pool, std::move(parts));
  pool->AddBatch(batch);
  return batch;
}

void Batch::Restore(const std::shared_ptr<Pool>& pool, Parts parts,
                    const Store::UnfinishedBatch& stored) {
  const std::shared_ptr<Batch> batch = Create(pool, std::move(parts));
  const BatchHeader& header = batch->header_;
  batch->ledger_ = Ledger(header.count, stored.outcomes);
  batch->stored_ = true;
  batch->ticket_ = pool->executor().Reserve();
  for (const Outcome& outcome : stored.outcomes) {
    batch->slots_[outcome.index] = {.finished = true, .recorded = true};
  }
  for (const RetriedAttempt& attempt : stored.retried) {
    batch->retries_[attempt.task - header.first_id].attempts.push_back(attempt);
  }
  for (const TaskId id : stored.marks.started) batch->slots_[id - header.first_id].began = true;
  const Waits waits = batch->SharedWaits() | kDelay;
  for (uint32_t index = 0; index < header.count; ++index) {
    if (batch->slots_[index].finished) continue;
    batch->Enter(index, waits, /*force=*/true);
    const Lock lock(batch->mutex_);
    if (batch->retries_.contains(index)) batch->WaitAgain(index, kBackoff);
  }
  for (const TaskId id : stored.marks.stopped) batch->Cancel({id, 1});
  batch->ArmSharedWaits();
}

Batch::Batch(std::shared_ptr<Pool> pool, Parts parts)
    : pool_(std::move(pool)),
      ids_(parts.header.ids()),
      body_(std::move(parts.body)),
      dependencies_(std::move(parts.dependencies)),
      type_(parts.type),
      header_(std::move(parts.header)),
      input_bytes_(std::move(parts.input_bytes)),
      links_(header_.options.has_keys ? header_.count : 0),
      slots_(header_.count),
      places_(header_.count) {}

bool Batch::durable() const { return pool_->recorder().store().durable(); }

bool Batch::delayed() const { return header_.options.due > pool_->context().Now(); }

Batch::Admitted Batch::Admit(std::optional<OnFull> policy) {
  ExecutorService& executor = pool_->executor();
  const Waits waits = SharedWaits() | (policy ? 0 : kDelay);
  const bool may_wait = waits != 0 || header_.options.has_keys;
  // The batch is live before it has a ticket, so that a ShutdownNow misses neither.
  if (may_wait || header_.options.retries > 0) {
    ticket_ = executor.Reserve();
    if (!ticket_) return {.next = Admission::kShutDown};
  }

  Admitted admitted;
  std::vector<Queued> queued;
  queued.reserve(ids_.count);
  for (uint32_t& index = admitted.count; index < ids_.count; ++index) {
    const Entry entry = may_wait ? Enter(index, waits, /*force=*/false) : Entry::kFree;
    if (entry == Entry::kWaiting) continue;
    if (entry == Entry::kNoRoom) {
      admitted.next.reset();
      break;
    }
    Task task(Job(this, index));
    const auto [admission, place] = executor.Offer(task, policy, {header_.options.priority});
    if (admission == Admission::kAccepted) {
      queued.push_back({.index = index, .place = place});
    } else if (admission == Admission::kDiscarded) {
      Drop(index, DropReason::kDiscarded);
    } else {
      admitted.next = admission;
      break;
    }
  }
  NotePlaces(queued);
  if (admitted.next != Admission::kAccepted && admitted.next != Admission::kCallerRuns) {
    LeaveKeyLine(admitted.count);
  }
  return admitted;
}

void Batch::Seal(uint32_t count, std::shared_ptr<SubmissionObserver> observer,
                 RequestClaims::Claim claim) {
  if (count == 0) return pool_->RemoveBatch(*this);
  Lock lock(mutex_);
  header_.count = count;
  submitter_ = std::move(observer);
  claim_ = std::move(claim);
  const bool may_wait = ticket_ || header_.options.start_by;
  if (may_wait) {
    lock.unlock();
    ArmSharedWaits();
    if (dependencies_) AwaitDependencies();
    lock.lock();
  }
  const bool outcome_soon = slots_.front().state != TaskState::kWaiting;
  ledger_.Seal(count, /*ids_awaited=*/!outcome_soon || !submitter_->WantsOutcomes());
  Publish(std::move(lock));
}

void Batch::RunForCaller(uint32_t index, const std::function<void()>& done) {
  Lock lock(mutex_);
  // The rate limit may yet send it to wait, and it cannot ask for a ticket from outside the pool.
  if (!ticket_ && pool_->rate_limiter().limited()) ticket_ = pool_->executor().Reserve();
  lock.unlock();
  Task task([this, index, done] {
    Run(index, /*by_caller=*/true);
    done();
  });
  if (pool_->context().callers().Offer(task).admission == Admission::kAccepted) return;
  if (!pool_->context().interrupting()) {
    lock.lock();
    FinishUnstarted(index, TaskState::kFailed,
                    "the pool was full, and no thread could be started to run the task outside it");
    Publish(std::move(lock));
  }
  done();
}

void Batch::NotePlaces(const std::vector<Queued>& queued) {
  std::vector<uint32_t> marked;  // Too early for their places to be known.
  Lock lock(mutex_);
  for (const auto& [index, queueing, place] : queued) {
    const Slot slot = slots_[index];
    if (slot.queueings != queueing) continue;
    places_[index] = place;
    if (slot.cancelled || slot.expired) marked.push_back(index);
  }
  EndEarly(std::move(lock), marked);
}

void Batch::Drop(uint32_t index, DropReason reason) {
  if (reason == DropReason::kReturned && pool_->context().interrupting()) return;
  Lock lock(mutex_);
  if (!FinishIfMarked(index)) {
    FinishUnstarted(
        index, reason == DropReason::kDiscarded ? TaskState::kDiscarded : TaskState::kReturned);
  }
  Publish(std::move(lock));
}

bool Batch::Cancel(IdRange tasks) {
  std::vector<uint32_t> marked;
  Lock lock(mutex_);
  for (TaskId id = std::max(tasks.first, ids_.first); id < std::min(tasks.end(), ids_.end());
       ++id) {
    if (!Visible(id)) continue;
    marked.push_back(id - ids_.first);
    slots_[marked.back()].cancelled = true;
  }
  bool running = false;
  for (const Attempt* attempt : attempts_) {
    if (!slots_[attempt->index].cancelled || !tasks.Contains(ids_.first + attempt->index)) continue;
    StopAttempt(*attempt, StopReason::kCancelled);
    running = true;
  }
  EndEarly(std::move(lock), marked);
  return running;
}

void Batch::Expire() {
  std::vector<uint32_t> marked;
  Lock lock(mutex_);
  for (uint32_t index = 0; index < header_.count; ++index) {
    if (slots_[index].began) continue;
    marked.push_back(index);
    slots_[index].expired = true;
  }
  EndEarly(std::move(lock), marked);
}

// Ends the tasks that were marked as cancelled or expired, unless they are running.
void Batch::EndEarly(Lock lock, const std::vector<uint32_t>& marked) {
  std::vector<QueuePlace> queued;
  for (const uint32_t index : marked) {
    if (slots_[index].finished) continue;
    if (slots_[index].state == TaskState::kQueued) queued.push_back(places_[index]);
    if (slots_[index].state == TaskState::kWaiting) FinishIfMarked(index);
  }
  Publish(std::move(lock));
  // A job that a worker has taken already is not found there, and sees the mark when it starts.
  for (const QueuePlace place : queued) pool_->executor().Remove(place);
}

void Batch::StopTasks() {
  Lock lock(mutex_);
  stopping_ = true;
  for (const Attempt* attempt : attempts_) StopAttempt(*attempt, StopReason::kShutdown);
  for (uint32_t index = 0; index < header_.count; ++index) {
    if (slots_[index].waits != 0) FinishUnstarted(index, TaskState::kReturned);
  }
  Publish(std::move(lock));
}

// The request is stored, so that a restart does not run the task again.
void Batch::StopAttempt(const Attempt& attempt, StopReason reason) {
  attempt.stop.RequestStop(reason);
  ledger_.marks().stopped.push_back(ids_.first + attempt.index);
}

bool Batch::FinishIfMarked(uint32_t index) {
  const Slot slot = slots_[index];
  if (slot.cancelled || slot.expired) {
    FinishUnstarted(index, slot.cancelled ? TaskState::kCancelled : TaskState::kTimedOut);
  }
  return slot.cancelled || slot.expired;
}

void Batch::FinishUnstarted(uint32_t index, TaskState state, std::string error) {
  StopWaiting(index);
  if (state == TaskState::kReturned) pool_->NoteReturned(ids_.first + index);
  Finish({.index = index,
          .size = static_cast<uint32_t>(error.size()),
          .attempts = AttemptsMade(index),
          .state = state,
          .finished = pool_->context().Now()},
         error, nullptr);
}

void Batch::Finish(const Outcome& outcome, std::string& payload, const std::string* version) {
  slots_[outcome.index].finished = true;
  ledger_.Add(outcome, payload, version);
}

uint32_t Batch::AttemptsMade(uint32_t index) const {
  const auto retries = retries_.find(index);
  return retries == retries_.end() ? 0 : retries->second.attempts.size();
}

// Has what was added to the ledger written.
void Batch::Publish(Lock lock) {
  const Ledger::Due due = ledger_.due();
  if (due <= published_) return;
  std::shared_ptr<Batch> self =
      std::exchange(published_, due) == Ledger::Due::kNot ? shared_from_this() : nullptr;
  Recorder& recorder = pool_->recorder();
  lock.unlock();
  recorder.Enqueue(std::move(self), /*urgent=*/due == Ledger::Due::kNow);
}

}  // namespace spool::server
