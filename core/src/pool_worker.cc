// PoolCore: the life of a worker.

#include <algorithm>
#include <exception>
#include <mutex>
#include <utility>

#include "core/src/pool_core.h"
#include "core/src/report.h"
#include "spool/internal/spin.h"

namespace spool::internal {

namespace {

// How long a pool is idle before it frees the memory that its last burst of tasks needed.
constexpr Duration kTrimDelay = std::chrono::seconds(1);

// About two microseconds, in which a submitter gets hundreds of tasks ahead.
constexpr int kCatchUpPauses = 100;

constinit thread_local const PoolCore* own_pool = nullptr;

template <typename Hook, typename... Arguments>
void CallHook(std::string_view name, const Hook& hook, const Arguments&... arguments) {
  if (hook) [[unlikely]]
    CallAndReport(name, [&] { hook(arguments...); });
}

}  // namespace

bool PoolCore::OnOwnThread() const { return own_pool == this; }

void PoolCore::Work(Workers::iterator worker) {
  own_pool = this;
  if (fetch_work_) SleepPunctually();
  worker->busy = static_cast<bool>(worker->next);
  {
    const ThreadFactory factory = worker->options->thread_factory;
    CallHook("on_start", factory.on_start);
    if (side_work_ != nullptr) side_work_->Attach(worker->stop);
    while (worker->next || TakeNext(*worker)) Run(*worker);
    if (side_work_ != nullptr) side_work_->Detach();
    CallHook("on_exit", factory.on_exit);
  }

  // Destroyed after the lock is released.
  Workers ended;
  Thread previous;
  Section section(*this);
  worker->AddTallies(totals_);
  previous = std::exchange(last_ended_, std::move(worker->thread));
  ended.splice(ended.end(), workers_, worker);
  Settle(section);
}

// False when the worker is dismissed.
inline bool PoolCore::TakeNext(Worker& worker) {
  do {
    if (worker.busy && TakeWithPass(worker)) [[likely]]
      return true;
    if (TakeUnderLock(worker)) return true;
  } while (worker.busy);
  return false;
}

inline bool PoolCore::TakeWithPass(Worker& worker) {
  while (true) {
    if (side_work_ != nullptr) {
      side_work_->Run(/*steal=*/side_work_->Pending() &&
                      (worker.pass == TaskQueue::kNoPass || queue_.LooksEmpty()));
    }
    if (worker.stop.Token().StopRequested()) [[unlikely]]
      return false;  // Consult resets it.
    const TaskQueue::Attempt attempt = queue_.TryPop(worker.pass, worker.next);
    if (attempt == TaskQueue::Attempt::kTaken) [[likely]]
      return true;
    // A hand-off needs the worker to be idle as soon as it can.
    if (attempt == TaskQueue::Attempt::kInterrupted || worker.options->queue_capacity == 0)
      return false;
    if (attempt == TaskQueue::Attempt::kCaughtUp) {
      for (int i = 0; i < kCatchUpPauses; ++i) CpuRelax();
    } else if (!SpinUntil([this] { return !queue_.LooksEmpty() || SideWorkPending(); })) {
      // Tasks come in runs, and going idle between two would have taken the submitters' lock.
      return false;
    }
  }
}

// False when the worker is dismissed, or is busy again for side work.
[[gnu::noinline]] bool PoolCore::TakeUnderLock(Worker& worker) {
  while (const std::optional<TimePoint> deadline = Consult(worker)) {
    if (side_work_ != nullptr) Fence();  // See SideWork.
    if (SideWorkPending()) {
      Section section(*this);
      worker.busy = worker.idle();
      if (worker.busy) Move(worker, Worker::State::kBusy);
      Staff(section);
      return false;
    }
    if (worker.options->queue_capacity == 0) worker.parker.Spin();
    clock_.Park(worker.parker, *deadline);
    if (worker.watching) fetch_work_();
  }
  if (worker.next && side_work_ != nullptr) side_work_->PassOn();
  return static_cast<bool>(worker.next);
}

std::optional<TimePoint> PoolCore::Consult(Worker& worker) {
  using State = Worker::State;
  std::shared_ptr<const ThreadPoolOptions> old_options;  // Destroyed after the lock is released.
  Section section(*this);
  if (worker.options != options_) old_options = std::exchange(worker.options, options_);
  if (state_ < PoolState::kStopping) worker.stop.Reset();

  if (worker.state == State::kBusy && threads_ > MaxThreads()) Move(worker, State::kDismissed);
  if (worker.state == State::kBusy || worker.state == State::kCalled) {
    const bool taken = !paused_ && queue_.Pop(worker.next);
    Move(worker, taken ? State::kBusy : State::kParked);
    if (!taken) worker.idle_since = clock_.Now();
  }

  TimePoint deadline = TimePoint::max();
  if (worker.state == State::kParked) {
    const TimePoint now = clock_.Now();
    if (options_->core_timeout || threads_ > CoreThreads()) {
      deadline = After(worker.idle_since, options_->keep_alive);
    }
    if (deadline <= now) Move(worker, State::kDismissed);
    const TimePoint trim_at = After(worker.idle_since, kTrimDelay);
    if (trim_at <= now || (deadline <= now && threads_ == 0)) queue_.Trim();
    if (queue_.HasSpares() && trim_at > now) deadline = std::min(deadline, trim_at);
  }

  Settle(section);
  const TimePoint expected = work_expected_.load(std::memory_order_relaxed);
  worker.watching =
      expected < deadline && worker.state == State::kParked && parked_.back() == &worker;
  if (worker.watching) deadline = expected;
  worker.busy = worker.state == State::kBusy;
  worker.pass = paused_ || !room_waiters_.empty() ? TaskQueue::kNoPass : queue_.pass();
  return worker.idle() ? std::optional(deadline) : std::nullopt;
}

inline void PoolCore::Run(Worker& worker) {
  const ThreadPoolOptions& options = *worker.options;
  CallHook("before_execute", options.hooks.before_execute);
  const bool timed = options.timing && worker.next.since != TimePoint::min();
  const TimePoint start = timed ? clock_.Now() : TimePoint();
  std::exception_ptr error;
  try {
    worker.next.task.Run(worker.stop);
  } catch (...) {
    error = std::current_exception();
  }
  if (timed) [[unlikely]] {
    worker.run_nanos.Add((clock_.Now() - start).count());
    worker.wait_nanos.Add((start - worker.next.since).count());
    worker.timed.Add(1);
  }
  CallHook("after_execute", options.hooks.after_execute, error);
  if (error) [[unlikely]] {
    CallHook("on_uncaught", options.hooks.on_uncaught, error);
    if (!options.hooks.on_uncaught) ReportUncaught("a task of pool " + options.name, error);
  }
  worker.completed.Add(1);
}

}  // namespace spool::internal
