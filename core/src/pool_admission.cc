// PoolCore: how tasks get into the queue, and out of it without running.

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/src/pool_core.h"

namespace spool::internal {

namespace {

Admission Refusal(OnFull policy) {
  switch (policy) {
    case OnFull::kCallerRuns:
      return Admission::kCallerRuns;
    case OnFull::kDiscard:
      return Admission::kDiscarded;
    case OnFull::kBlock:
      return Admission::kMustWait;
    default:
      return Admission::kRejected;
  }
}

Task Dropping(Task task, DropReason reason) {
  return [task = std::move(task), reason]() mutable { task.Drop(reason); };
}

}  // namespace

PoolCore::Offered PoolCore::OfferInFull(Task& task, std::optional<OnFull> on_full,
                                        Priority priority) {
  Section section(*this);
  if (!task) return {Admission::kRejected};
  const Offered offered = Decide(section, task, on_full, priority);
  if (offered.admission == Admission::kAccepted) {
    ++accepted_;
    Staff(section);
  } else if (offered.admission != Admission::kMustWait) {
    ++totals_.refused;
  }
  return offered;
}

PoolCore::Offered PoolCore::Decide(Section& section, Task& task, std::optional<OnFull> on_full,
                                   Priority priority) {
  if (state_ != PoolState::kRunning) return {Admission::kShutDown};
  if (!paused_ && threads_ < std::max<size_t>(CoreThreads(), 1)) {
    // Tasks that a refused thread left in the queue keep their turn.
    if (StartWorker(queue_.Size() <= idle_ ? &task : nullptr) && !task)
      return {Admission::kAccepted};
    if (threads_ == 0) return {Admission::kNoThread};
  }
  if (!queue_.SmallerThan(QueueLimit())) {
    if (!paused_ && threads_ < MaxThreads() && StartWorker(&task)) return {Admission::kAccepted};
    const OnFull policy = on_full.value_or(options_->on_full);
    if (policy != OnFull::kDiscardOldest || options_->queue_capacity == 0) return {Refusal(policy)};
    if (queue_.AllOutrank(priority)) return {Admission::kDiscarded};
    if (QueuedTask oldest; queue_.PopOldestOfLowestPriority(oldest)) {
      ++totals_.displaced;
      section.Defer(Dropping(std::move(oldest.task), DropReason::kDiscarded));
    }
  }
  return {Admission::kAccepted, queue_.Push(task, priority, Stamp())};
}

size_t PoolCore::QueueLimit() const {
  const size_t capacity = options_->queue_capacity;
  return capacity + std::min(paused_ ? 0 : idle_, kUnbounded - capacity);
}

TimePoint PoolCore::Stamp() const {
  return options_->timing || options_->grow_after ? clock_.Now() : TimePoint::min();
}

Receipt PoolCore::AdmitInFull(Task& task, Priority priority, TimePoint deadline) {
  if (!task) ThrowEmptyTask();
  while (true) {
    const auto [admission, place] = OfferInFull(task, std::nullopt, priority);
    if (admission == Admission::kAccepted) return ReceiptFor(place.value);
    if (admission == Admission::kMustWait) {
      if (!InTime(deadline)) return {};
      // By a future, so that a fork/join worker gets a spare thread to stand in for it.
      auto [notice, room] = Package([] {});
      NotifyWhenRoom(std::move(notice));
      if (!room.WaitUntil(deadline)) return {};
      continue;
    }
    if (admission == Admission::kCallerRuns) {
      task.Run();
    } else if (admission == Admission::kDiscarded) {
      task.Drop(DropReason::kDiscarded);
    } else {
      Reject(task, RejectedError(admission));
    }
    return {};
  }
}

void PoolCore::Reject(Task& task, const RejectedError& error) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const ThreadPoolOptions> options = options_;
  lock.unlock();
  if (!options->hooks.on_rejected) throw error;
  options->hooks.on_rejected(std::move(task), error.reason());
}

bool PoolCore::Withdraw(uint64_t place) {
  Section section(*this);
  QueuedTask erased;
  if (!queue_.Erase({place}, erased)) return false;
  ++totals_.cancelled;
  section.Defer(Dropping(std::move(erased.task), DropReason::kCancelled));
  Settle(section);
  return true;
}

bool PoolCore::MightAdmit() {
  if (state_ != PoolState::kRunning || queue_.SmallerThan(QueueLimit())) return true;
  // After a refusal, promising a new thread would make the waiters spin.
  return !paused_ && threads_ < MaxThreads() && (!start_refused_ || threads_ == 0);
}

void PoolCore::NotifyWhenRoom(Task callback) {
  Section section(*this);
  // No pass is given out while anyone waits, so every pop from here on is followed by a Settle.
  if (room_waiters_.empty()) queue_.Interrupt();
  room_waiters_.push_back(std::move(callback));
  Settle(section);
}

Ticket PoolCore::Reserve() {
  const std::lock_guard lock(mutex_);
  Ticket ticket;
  if (state_ == PoolState::kRunning || (state_ == PoolState::kShutdown && OnOwnThread())) {
    ++tickets_;
    ticket.pool_ = shared_from_this();
  }
  return ticket;
}

QueuePlace PoolCore::Redeem(const Ticket& ticket, Task& task, Priority priority) {
  if (!task) return {};
  Section section(*this);
  if (ticket.pool_.get() != this || state_ >= PoolState::kStopping) {
    section.Defer(Dropping(std::move(task), DropReason::kReturned));
    return {};
  }
  const QueuePlace place = queue_.Push(task, priority, Stamp());
  ++accepted_;
  if (!paused_ && threads_ < CoreThreads()) StartWorker();
  Staff(section);
  return place;
}

void PoolCore::ReleaseTicket() {
  Section section(*this);
  if (--tickets_ == 0 && state_ != PoolState::kRunning) Settle(section);
}

}  // namespace spool::internal
