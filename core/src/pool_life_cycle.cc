// PoolCore: settings, pausing, shutdown and termination.

#include <algorithm>
#include <climits>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "core/src/pool_core.h"
#include "core/src/report.h"

namespace spool::internal {

namespace {

class HandedBack {
 public:
  explicit HandedBack(Task task) : task_(std::move(task)) {}
  HandedBack(HandedBack&&) = default;
  ~HandedBack() { task_.Drop(DropReason::kReturned); }

  void operator()() { task_.Run(this_task::Stop()); }
  void Drop(DropReason reason) { task_.Drop(reason); }

 private:
  Task task_;
};

}  // namespace

Task HandBack(Task task) { return HandedBack(std::move(task)); }

PoolCore::Section::~Section() {
  mutex_.unlock();
  // The pool may be gone from here on.
  wakeup_.Send();
  for (Task& callback : deferred_) {
    if (callback) CallAndReport("a pool's callback", callback);
  }
}

void PoolCore::Section::Wake(Worker& worker) {
  // A worker woken under the lock would only wait for it, but more than one is rare.
  std::exchange(wakeup_, worker.parker.Permit()).Send();
}

void PoolCore::Section::DeferAll(std::vector<Task>& callbacks) {
  for (Task& callback : callbacks) Defer(std::move(callback));
  callbacks.clear();
}

std::shared_ptr<PoolCore> PoolCore::Create(const ThreadPoolOptions& options,
                                           std::unique_ptr<SideWork> side_work) {
  options.Validate();
  auto pool = std::make_shared<PoolCore>(options, std::move(side_work));
  Register(pool);
  return pool;
}

PoolCore::PoolCore(const ThreadPoolOptions& options, std::unique_ptr<SideWork> side_work)
    : clock_(*options.clock),
      side_work_(std::move(side_work)),
      has_spare_worker_(options.core_threads > 0),
      options_(std::make_shared<ThreadPoolOptions>(options)) {}

void PoolCore::Update(const ThreadPoolOptions& options) {
  options.Validate();
  if (options.clock != &clock_) {
    throw std::invalid_argument("a pool's clock cannot change: pass the one that it was made with");
  }
  std::shared_ptr<const ThreadPoolOptions> other = std::make_shared<ThreadPoolOptions>(options);
  Section section(*this);
  if (!options_->grow_after) stamping_since_ = clock_.Now();
  if (grow_alarm_) timers_->Cancel(std::exchange(grow_alarm_, {}));
  options_.swap(other);
  start_refused_ = false;
  queue_.Interrupt();
  for (Worker* worker : parked_) section.Wake(*worker);  // To work out its keep-alive again.
  Settle(section);
}

ThreadPoolOptions PoolCore::options() {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const ThreadPoolOptions> options = options_;
  lock.unlock();
  return *options;
}

void PoolCore::SetPaused(bool paused) {
  Section section(*this);
  paused_ = paused;
  queue_.Interrupt();
  Settle(section);
}

void PoolCore::Shutdown() {
  Section section(*this);
  state_ = std::max(state_, PoolState::kShutdown);
  Settle(section);
}

std::vector<Task> PoolCore::ShutdownNow() {
  std::vector<Task> tasks;
  Section section(*this);
  state_ = std::max(state_, PoolState::kStopping);
  queue_.Interrupt();
  for (QueuedTask queued; queue_.Pop(queued);) tasks.push_back(HandBack(std::move(queued.task)));
  totals_.returned += tasks.size();
  for (Worker& worker : workers_) worker.stop.RequestStop(StopReason::kShutdown);
  Settle(section);
  return tasks;
}

bool PoolCore::OutOfWork() {
  if (state_ == PoolState::kShutdown) return tickets_ == 0 && queue_.Size() == 0;
  return state_ != PoolState::kRunning;
}

void PoolCore::Settle(Section& section) {
  Staff(section);
  if (!room_waiters_.empty() && MightAdmit()) section.DeferAll(room_waiters_);
  if (quiet_ != nullptr && idle_ == threads_ && queue_.Size() == 0) {
    quiet_ = nullptr;
    section.Defer(std::move(announce_quiet_));
  }
  if (workers_.empty() && OutOfWork() && !std::exchange(terminating_, true)) {
    section.Defer([self = shared_from_this()] { self->Terminate(); });
  }
}

void PoolCore::Terminate() {
  if (const auto hook = options().hooks.on_terminated) CallAndReport("on_terminated", hook);
  Section section(*this);
  state_ = PoolState::kTerminated;
  queue_.Trim();
  terminated_.store(1, std::memory_order_release);
  section.Defer([this] { FutexWake(&terminated_, INT_MAX); });
  section.DeferAll(termination_waiters_);
}

bool PoolCore::AwaitTermination(Duration timeout) {
  const TimePoint deadline = Deadline(timeout);
  while (terminated_.load(std::memory_order_acquire) == 0) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    FutexWait(terminated_, 0, deadline);
  }
  return true;
}

void PoolCore::NotifyWhenTerminated(Task callback) {
  Section section(*this);
  termination_waiters_.push_back(std::move(callback));
  if (state_ == PoolState::kTerminated) section.DeferAll(termination_waiters_);
}

std::shared_ptr<const Future<void>> PoolCore::WhenQuiet() {
  Section section(*this);
  if (quiet_ == nullptr) {
    auto [announce, future] = Package([] {});
    quiet_ = std::make_shared<Future<void>>(std::move(future));
    announce_quiet_ = std::move(announce);
  }
  std::shared_ptr<const Future<void>> quiet = quiet_;
  Settle(section);
  return quiet;
}

void PoolCore::Close() {
  Shutdown();
  SetPaused(false);
  if (OnOwnThread()) return;
  AwaitTermination(kForever);
  // Joined after the lock is released. A ticket may keep this object for longer than its clock.
  Thread last;
  std::unique_ptr<TimerQueue> timers;
  const std::lock_guard lock(mutex_);
  last = std::move(last_ended_);
  timers = std::move(timers_);
}

void PoolCore::Worker::AddTallies(PoolStats& stats) const {
  stats.completed += completed.get();
  stats.timed += timed.get();
  stats.wait_time += std::chrono::nanoseconds(wait_nanos.get());
  stats.run_time += std::chrono::nanoseconds(run_nanos.get());
}

PoolStats PoolCore::Stats() {
  const uint64_t steals = side_work_ != nullptr ? side_work_->Steals() : 0;
  const std::lock_guard lock(mutex_);
  // A task beyond the capacity was handed off: its worker is as good as active.
  const size_t size = queue_.Size();
  const size_t handed_off = std::min(size, QueueLimit()) - std::min(size, options_->queue_capacity);
  PoolStats stats = totals_;
  stats.state = state_;
  stats.paused = paused_;
  stats.threads = threads_;
  stats.active = threads_ - idle_ + handed_off;
  stats.queued = size - handed_off;
  stats.steals = steals;
  stats.accepted = accepted_;
  for (const Worker& worker : workers_) worker.AddTallies(stats);
  return stats;
}

}  // namespace spool::internal
