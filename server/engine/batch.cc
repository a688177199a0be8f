#include "server/engine/batch.h"

#include <algorithm>
#include <utility>

#include "server/engine/limits.h"
#include "server/engine/pool.h"
#include "spool/task.h"

namespace spool::server {

namespace {

// The final state of a task that ran. If it was stopped, the reason replaces what it made.
TaskState Conclude(Verdict verdict, StopReason reason, std::string& output) {
  switch (verdict) {
    case Verdict::kSucceeded:
      return TaskState::kSucceeded;
    case Verdict::kStopped:
      output = reason == StopReason::kShutdown ? "stopped because the pool was shut down"
                                               : "cancelled while it ran";
      return TaskState::kCancelled;
    case Verdict::kRetryableError:
    case Verdict::kPermanentError:
      break;
  }

  return TaskState::kFailed;
}

TaskState StateAfter(DropReason reason) {
  if (reason == DropReason::kCancelled) return TaskState::kCancelled;
  return reason == DropReason::kDiscarded ? TaskState::kDiscarded : TaskState::kReturned;
}

}  // namespace

class Batch::Job {
 public:
  Job(Batch* batch, uint32_t index) : batch_(batch), index_(index) {}

  void operator()() const { batch_->Run(index_, /*by_caller=*/false); }
  void Drop(DropReason reason) const { batch_->Drop(index_, reason); }

 private:
  Batch* batch_;
  uint32_t index_;
};

std::shared_ptr<Batch> Batch::Create(const std::shared_ptr<Pool>& pool, Parts parts) {
  auto batch = std::make_shared<Batch>(pool, std::move(parts));
  pool->AddBatch(batch);
  return batch;
}

void Batch::Restore(const std::shared_ptr<Pool>& pool, Parts parts,
                    const std::vector<Outcome>& stored) {
  const std::shared_ptr<Batch> batch = Create(pool, std::move(parts));
  batch->ledger_ = Ledger(batch->header_.count, stored);
  batch->stored_ = true;
  for (const Outcome& outcome : stored) {
    batch->slots_[outcome.index] = {.finished = true, .recorded = true};
  }
  batch->Defer(pool->executor().Reserve(),
               pool->waiting_places().Force(batch->header_.count - stored.size()));
}

Batch::Batch(std::shared_ptr<Pool> pool, Parts parts)
    : pool_(std::move(pool)),
      ids_(parts.header.ids()),
      type_(parts.type),
      inputs_(std::move(parts.inputs)),
      header_(std::move(parts.header)),
      input_bytes_(std::move(parts.input_bytes)),
      slots_(header_.count),
      places_(header_.count) {}

Batch::Offered Batch::Offer(std::optional<OnFull> on_full) {
  ExecutorService& executor = pool_->executor();
  const uint32_t count = header_.count;
  for (uint32_t index = 0; index < count; ++index) {
    Task task(Job(this, index));
    const auto [admission, place] = executor.Offer(task, on_full);
    if (admission == Admission::kAccepted) {
      places_[index] = place;
    } else if (admission == Admission::kDiscarded) {
      Drop(index, DropReason::kDiscarded);
    } else {
      return {.count = index, .next = admission};
    }
  }
  return {.count = count};
}

void Batch::Defer(Ticket ticket, Quota::Share places) {
  Lock lock(mutex_);
  for (Slot& slot : slots_) slot.state = TaskState::kWaiting;
  ticket_ = std::move(ticket);
  waiting_places_ = std::move(places);
  const bool due = header_.due <= pool_->context().Now();
  if (type_ != nullptr && !due) {
    timer_ = pool_->context().At(*header_.due, [weak = weak_from_this()] {
      if (const auto batch = weak.lock()) batch->QueueWaiting();
    });
  }
  const bool stopping = stopping_;
  lock.unlock();
  if (stopping) StopTasks();
  if (type_ != nullptr && due) QueueWaiting();
}

void Batch::QueueWaiting() {
  std::vector<std::pair<uint32_t, QueuePlace>> queued;
  Lock lock(mutex_);
  const Ticket ticket = std::move(ticket_);
  waiting_places_ = {};
  for (uint32_t index = 0; index < slots_.size(); ++index) {
    if (slots_[index].finished) continue;
    slots_[index].state = TaskState::kQueued;
    queued.emplace_back(index, QueuePlace());
  }
  lock.unlock();

  for (auto& [index, place] : queued) place = pool_->executor().Redeem(ticket, Job(this, index));

  // A cancel that came meanwhile did not know the task's place.
  std::vector<QueuePlace> cancelled;
  lock.lock();
  for (const auto& [index, place] : queued) {
    places_[index] = place;
    if (slots_[index].cancelled) cancelled.push_back(place);
  }
  lock.unlock();
  RemoveFromQueue(cancelled);
}

void Batch::Seal(uint32_t count, std::shared_ptr<SubmissionObserver> observer,
                 RequestClaims::Claim claim) {
  if (count == 0) {
    pool_->RemoveBatch(*this);
    return;
  }
  Lock lock(mutex_);
  header_.count = count;
  slots_.resize(count);
  submitter_ = std::move(observer);
  claim_ = std::move(claim);
  ledger_.Seal(count);
  Publish(std::move(lock));
}

void Batch::RunForCaller(uint32_t index, std::function<void()> done) {
  Task task([this, index, done] {
    Run(index, /*by_caller=*/true);
    done();
  });
  if (pool_->context().callers().Offer(task).admission == Admission::kAccepted) return;
  if (!pool_->context().interrupting()) {
    Lock lock(mutex_);
    FinishUnstarted(index, TaskState::kFailed,
                    "the pool was full, and no thread could be started to run the task outside it");
    Publish(std::move(lock));
  }
  done();
}

void Batch::Run(uint32_t index, bool by_caller) {
  const Context& context = pool_->context();
  const Attempt attempt{index, this_task::Stop(), context.Now(), by_caller};
  Lock lock(mutex_);
  if (slots_[index].cancelled) {
    FinishUnstarted(index, TaskState::kCancelled);
    Publish(std::move(lock));
    return;
  }
  if (stopping_) attempt.stop.RequestStop(StopReason::kShutdown);
  slots_[index].state = TaskState::kRunning;
  attempts_.push_back(&attempt);
  lock.unlock();

  // A thread runs one task at a time, so small results can share one buffer.
  thread_local std::string output;
  output.clear();
  const Invocation invocation{.task_id = ids_.first + index,
                              .input = (*inputs_)[index],
                              .stop = attempt.stop.Token(),
                              .max_output_bytes = kMaxOutputBytes};
  const Verdict verdict = type_->Run(invocation, output);
  const StopReason reason = invocation.stop.Reason();
  Outcome outcome{.index = index,
                  .attempts = 1,
                  .state = Conclude(verdict, reason, output),
                  .caller_ran = by_caller,
                  .started = attempt.started,
                  .finished = context.Now()};
  outcome.size = output.size();
  outcome.released = header_.no_result && outcome.state == TaskState::kSucceeded;
  if (outcome.released) output.clear();
  const bool interrupted =
      verdict == Verdict::kStopped && reason == StopReason::kShutdown && context.interrupting();

  lock.lock();
  std::erase(attempts_, &attempt);
  // Unless a client had stopped it too, a task that the drain interrupts runs again next time.
  if (!interrupted || stopping_ || slots_[index].cancelled) Finish(outcome, output);
  Publish(std::move(lock));
  if (output.capacity() > kMiB) std::string().swap(output);
}

void Batch::Drop(uint32_t index, DropReason reason) {
  if (reason == DropReason::kReturned) {
    if (pool_->context().interrupting()) return;
    pool_->NoteReturned(ids_.first + index);
  }
  Lock lock(mutex_);
  FinishUnstarted(index, StateAfter(reason));
  Publish(std::move(lock));
}

bool Batch::Cancel(IdRange tasks) {
  std::vector<QueuePlace> queued;
  Lock lock(mutex_);
  for (TaskId id = std::max(tasks.first, ids_.first); id < std::min(tasks.end(), ids_.end());
       ++id) {
    const uint32_t index = id - ids_.first;
    if (!Visible(id) || slots_[index].finished) continue;
    slots_[index].cancelled = true;
    if (slots_[index].state == TaskState::kWaiting) FinishWaiting(index, TaskState::kCancelled);
    if (slots_[index].state == TaskState::kQueued) queued.push_back(places_[index]);
  }
  bool running = false;
  for (const Attempt* attempt : attempts_) {
    if (!slots_[attempt->index].cancelled || !tasks.Contains(ids_.first + attempt->index)) continue;
    attempt->stop.RequestStop(StopReason::kCancelled);
    running = true;
  }
  Publish(std::move(lock));
  // A job that a worker has taken already is not found there, and sees the mark when it starts.
  RemoveFromQueue(queued);
  return running;
}

void Batch::RemoveFromQueue(const std::vector<QueuePlace>& places) {
  for (const QueuePlace place : places) pool_->executor().Remove(place);
}

void Batch::StopTasks() {
  Lock lock(mutex_);
  stopping_ = true;
  for (const Attempt* attempt : attempts_) attempt->stop.RequestStop(StopReason::kShutdown);
  for (uint32_t index = 0; index < slots_.size(); ++index) {
    if (slots_[index].state != TaskState::kWaiting || slots_[index].finished) continue;
    pool_->NoteReturned(ids_.first + index);
    FinishWaiting(index, TaskState::kReturned);
  }
  Publish(std::move(lock));
}

void Batch::Finish(const Outcome& outcome, std::string& payload) {
  slots_[outcome.index].finished = true;
  ledger_.Add(outcome, payload);
}

void Batch::FinishUnstarted(uint32_t index, TaskState state, std::string error) {
  Finish({.index = index,
          .size = static_cast<uint32_t>(error.size()),
          .state = state,
          .finished = pool_->context().Now()},
         error);
}

void Batch::FinishWaiting(uint32_t index, TaskState state) {
  FinishUnstarted(index, state);
  waiting_places_.ShrinkTo(waiting_places_.amount() - 1);
  if (waiting_places_.amount() > 0) return;
  pool_->context().CancelTimer(timer_);
  ticket_ = {};
}

void Batch::Publish(Lock lock) {
  if (!ledger_.BecameDue()) return;
  std::shared_ptr<Batch> self = shared_from_this();
  lock.unlock();
  Recorder& recorder = pool_->recorder();
  recorder.Enqueue(std::move(self));
}

}  // namespace spool::server
