// PoolCore: how many workers there are, and which of them are awake.

#include <algorithm>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include "core/src/pool_core.h"

namespace spool::internal {

namespace {

size_t SaturatingAdd(size_t a, size_t b) { return a + std::min(b, SIZE_MAX - a); }

// Where the two do not fit, the number is what tells threads apart.
std::string ThreadName(const std::string& pool, uint64_t number) {
  const std::string suffix = '-' + std::to_string(number % 1'000'000);
  return pool.substr(0, Thread::kMaxNameLength - suffix.size()) + suffix;
}

}  // namespace

size_t PoolCore::CoreThreads() const {
  return SaturatingAdd(options_->core_threads, compensation_);
}

size_t PoolCore::MaxThreads() const { return SaturatingAdd(options_->max_threads, compensation_); }

void PoolCore::Move(Worker& worker, Worker::State state) {
  if (worker.state == Worker::State::kParked) {
    parked_.erase(std::prev(std::find(parked_.rbegin(), parked_.rend(), &worker).base()));
  }
  idle_ -= worker.idle() ? 1 : 0;
  worker.state = state;
  idle_ += worker.idle() ? 1 : 0;
  if (state == Worker::State::kParked) parked_.push_back(&worker);
  if (state == Worker::State::kDismissed) --threads_;
}

bool PoolCore::StartWorker(Task* first) {
  const auto worker = workers_.emplace(workers_.end());
  worker->options = options_;
  if (first != nullptr) worker->next = {std::move(*first), Stamp()};
  if (state_ >= PoolState::kStopping) worker->stop.RequestStop(StopReason::kShutdown);
  try {
    worker->thread =
        Thread(ThreadName(options_->name, threads_started_ + 1), options_->thread_factory,
               [self = shared_from_this(), worker] { self->Work(worker); });
  } catch (const std::system_error&) {
    if (first != nullptr) *first = std::move(worker->next.task);
    workers_.erase(worker);
    start_refused_ = true;
    return false;
  }
  start_refused_ = false;
  ++threads_started_;
  totals_.largest_threads = std::max(totals_.largest_threads, ++threads_);
  if (first == nullptr) Move(*worker, Worker::State::kCalled);
  return true;
}

// Waking more workers at once than there are CPUs would not start them any sooner.
bool PoolCore::MayCall() const {
  static const size_t most = std::max(std::thread::hardware_concurrency(), 1U);
  return !parked_.empty() && idle_ - parked_.size() < most;
}

// The last to park has the warmest cache, and the first is left to time out.
void PoolCore::CallLastParked(Section& section) {
  Worker& worker = *parked_.back();
  Move(worker, Worker::State::kCalled);
  section.Wake(worker);
}

void PoolCore::Staff(Section& section) {
  // While any worker is busy it may make side work, which the others stay to help with.
  const bool finished = OutOfWork() && (side_work_ == nullptr || idle_ == threads_);
  while (!parked_.empty() && (finished || threads_ > MaxThreads())) {
    Worker& worker = *parked_.front();
    Move(worker, Worker::State::kDismissed);
    section.Wake(worker);
  }

  const size_t waiting = paused_ ? 0 : queue_.Size();
  while (MayCall() && idle_ - parked_.size() < waiting) CallLastParked(section);

  const size_t core = std::max<size_t>(CoreThreads(), 1);
  while (waiting > idle_ && threads_ < (waiting > QueueLimit() ? MaxThreads() : core)) {
    if (!StartWorker()) break;
  }
  // A worker that is idle now is about to take a task, and then comes through here again.
  if (waiting > 0 && idle_ == 0 && threads_ < MaxThreads() && !grow_alarm_) GrowIfOverdue();

  const bool spare = !parked_.empty() || threads_ < CoreThreads();
  if (side_work_ != nullptr && spare != HasSpareWorker()) has_spare_worker_.store(spare);
  const bool plain = state_ == PoolState::kRunning && !MayCall() && threads_ >= core &&
                     !options_->timing && !options_->grow_after;
  plain_limit_ = plain ? options_->queue_capacity : 0;
}

void PoolCore::GrowIfOverdue() {
  constexpr Duration kRetryDelay = std::chrono::milliseconds(100);
  TimePoint due = TimePoint::min();  // With no thread at all, one is overdue whatever the options.
  if (threads_ > 0) {
    if (!options_->grow_after) return;
    due = After(std::max(queue_.Oldest(), stamping_since_), *options_->grow_after);
    if (due == TimePoint::max()) return;
  }
  if (const TimePoint now = clock_.Now(); due <= now) {
    if (StartWorker()) return;
    due = After(now, kRetryDelay);
  }
  if (!timers_) timers_ = std::make_unique<TimerQueue>(clock_);
  try {
    grow_alarm_ = timers_->Schedule(due, [this] {
      Section section(*this);
      grow_alarm_ = {};
      Staff(section);
    });
  } catch (const std::system_error&) {
    // The timer has no thread either. The next change to the pool tries again.
  }
}

size_t PoolCore::Prestart(size_t count) {
  Section section(*this);
  size_t started = 0;
  while (state_ == PoolState::kRunning && started < count && threads_ < CoreThreads() &&
         StartWorker()) {
    ++started;
  }
  Settle(section);
  return started;
}

void PoolCore::CallWorker() {
  Section section(*this);
  if (!parked_.empty()) {
    CallLastParked(section);
  } else if (threads_ < CoreThreads() && !terminating_) {
    StartWorker();
  }
  Staff(section);
}

void PoolCore::Compensate(int threads) {
  Section section(*this);
  compensation_ += threads;
  if (threads < 0) queue_.Interrupt();
  Settle(section);
}

}  // namespace spool::internal
