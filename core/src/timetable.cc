#include "core/src/timetable.h"

#include <algorithm>
#include <exception>
#include <stdexcept>
#include <system_error>
#include <unordered_set>
#include <utility>

namespace spool::internal {

namespace {

// How long the timer thread leaves a due task to a worker that was watching for it.
constexpr std::chrono::microseconds kWatcherGrace{200};

}  // namespace

class Timetable::StandIn {
 public:
  StandIn(std::shared_ptr<Timetable> timetable, uint64_t id)
      : timetable_(std::move(timetable)), id_(id) {}

  void operator()() {
    if (Departure departure = timetable_->Leave(id_); departure.task)
      departure.task.Run(this_task::Stop());
  }

  void Drop(DropReason reason) { timetable_->Leave(id_).task.Drop(reason); }

 private:
  std::shared_ptr<Timetable> timetable_;
  uint64_t id_;
};

// A task that schedules itself again after each run.
class Timetable::Periodic {
 public:
  struct State {
    std::shared_ptr<Timetable> timetable;
    std::function<void(StopToken)> body;
    Recurrence recurrence;
    Promise<void> promise;
    std::shared_ptr<std::atomic<TimePoint>> due;
    uint64_t place = 0;
  };

  explicit Periodic(std::unique_ptr<State> state) : state_(std::move(state)) {}

  void operator()(StopToken stop) {
    if (!state_->promise.Start()) return Drop(DropReason::kCancelled);
    std::exception_ptr error;
    try {
      state_->body(stop);
    } catch (...) {
      error = std::current_exception();
    }
    if (error) state_->promise.SetException(std::exchange(error, nullptr));
    if (!state_->promise.Rest()) return Drop(DropReason::kCancelled);

    State& state = *state_;
    const TimePoint due = NextDue();
    state.due->store(due);
    const std::shared_ptr<Timetable> timetable = state.timetable;
    Task again = std::move(*this);
    if (!timetable->Repeat(state.place, again, due)) again.Drop(DropReason::kCancelled);
  }

  void Drop(DropReason reason) {
    state_->promise.Drop(reason);
    state_->timetable->Leave(state_->place);
  }

 private:
  TimePoint NextDue() const {
    const Recurrence& recurrence = state_->recurrence;
    const TimePoint now = state_->timetable->clock_.Now();
    if (!recurrence.fixed_rate) return After(now, recurrence.period);
    const TimePoint next = After(state_->due->load(), recurrence.period);
    if (next >= now || recurrence.missed == MissedRuns::kCatchUp) return next;
    const std::chrono::nanoseconds period = recurrence.period;
    return After(now, period - (now - next) % period);
  }

  std::unique_ptr<State> state_;
};

std::shared_ptr<Timetable> Timetable::Create(PoolCore& pool, const ScheduledPoolOptions& options) {
  auto timetable = std::make_shared<Timetable>(pool, options);
  Register(timetable);
  pool.WatchForWork([weak = std::weak_ptr(timetable)] {
    if (const std::shared_ptr<Timetable> self = weak.lock()) self->OnWorkerWake();
  });
  return timetable;
}

Timetable::Timetable(PoolCore& pool, const ScheduledPoolOptions& options)
    : pool_(pool.shared_from_this()),
      clock_(*options.clock),
      options_(options),
      ticket_(pool.Reserve()),
      timers_(std::make_unique<TimerQueue>(clock_)) {}

Scheduled Timetable::AddDelayed(Task& task, Duration delay) {
  const TimePoint now = clock_.Now();
  const TimePoint due = After(now, delay);
  std::unique_lock lock(mutex_);
  return {ReceiptFor(Admit(lock, task, now, due)), {.clock = &clock_, .first = due}};
}

ScheduledFuture<void> Timetable::AddPeriodic(std::function<void(StopToken)> body,
                                             const Recurrence& recurrence) {
  if (recurrence.period.count() <= 0) {
    throw std::invalid_argument("a periodic task's period or delay must be more than 0");
  }
  const TimePoint now = clock_.Now();
  const TimePoint first = After(now, recurrence.initial_delay);
  auto due = std::make_shared<std::atomic<TimePoint>>(first);
  auto [promise, future] = Promise<void>::Make();
  const uint64_t place = kPeriodicBit | ++periodic_count_;
  Task task = Periodic(std::make_unique<Periodic::State>(Periodic::State{
      shared_from_this(), std::move(body), recurrence, std::move(promise), due, place}));

  std::unique_lock lock(mutex_);
  if (const uint64_t id = Admit(lock, task, now, first)) periodic_[place] = id;
  return {std::move(future), {ReceiptFor(place), {.clock = &clock_, .next = std::move(due)}}};
}

uint64_t Timetable::Admit(std::unique_lock<SpinLock>& lock, Task& task, TimePoint now,
                          TimePoint due) {
  const auto reject = [&](const RejectedError& error) {
    lock.unlock();
    pool_->Reject(task, error);
    return 0;
  };
  if (state_ != PoolState::kRunning) return reject(RejectedError(Admission::kShutDown));
  if (tasks_.size() >= options_.max_scheduled) {
    return reject(
        RejectedError(Admission::kRejected,
                      "too many scheduled tasks are waiting: cancel some, or raise max_scheduled"));
  }
  try {
    Expect(due);
  } catch (const std::system_error&) {
    return reject(RejectedError(Admission::kNoThread));
  }
  const uint64_t id = tasks_.Push(due, std::move(task));
  if (due <= now) QueueDue(now);  // So that it comes before what the caller submits next.
  return id;
}

bool Timetable::Repeat(uint64_t place, Task& task, TimePoint due) {
  const std::lock_guard lock(mutex_);
  const auto found = periodic_.find(place);
  if (found == periodic_.end()) return false;
  Expect(due);
  found->second = tasks_.Push(due, std::move(task));
  return true;
}

void Timetable::Expect(TimePoint due) {
  if (due >= alarm_at_) return;
  SetAlarm(due);
  pool_->ExpectWorkAt(std::min(due, tasks_.NextDue()));
}

void Timetable::SetAlarm(TimePoint due) {
  if (due >= alarm_at_) return;
  const TimerId alarm = timers_->Schedule(due, [weak = weak_from_this()] {
    if (const std::shared_ptr<Timetable> self = weak.lock()) self->OnAlarm();
  });
  timers_->Cancel(std::exchange(alarm_, alarm));
  alarm_at_ = due;
  watched_ = false;
}

void Timetable::OnWorkerWake() {
  const std::lock_guard lock(mutex_);
  // A clock that moves in steps might never pass the grace.
  watched_ = &clock_ == &Clock::Real();
  QueueDue(clock_.Now());
}

void Timetable::OnAlarm() {
  const std::lock_guard lock(mutex_);
  const Duration grace = watched_ ? kWatcherGrace : Duration();
  alarm_at_ = TimePoint::max();
  QueueDue(clock_.Now() - grace);
  SetAlarm(After(tasks_.NextDue(), grace));
}

void Timetable::QueueDue(TimePoint now) {
  while (const std::optional<uint64_t> id = tasks_.PopDue(now)) {
    Task stand_in = StandIn(shared_from_this(), *id);
    stand_ins_[*id] = pool_->Redeem(ticket_, stand_in, {});
  }
  pool_->ExpectWorkAt(tasks_.NextDue());
}

Ticket Timetable::TicketIfFinished() {
  const bool finished = state_ == PoolState::kShutdown && tasks_.size() == 0 && periodic_.empty();
  return finished ? std::move(ticket_) : Ticket();
}

Timetable::Departure Timetable::Leave(uint64_t place) {
  const std::lock_guard lock(mutex_);
  uint64_t id = place;
  if ((place & kPeriodicBit) != 0) {
    const auto periodic = periodic_.extract(place);
    id = periodic ? periodic.mapped() : 0;
  }
  QueuePlace stand_in;
  if (!stand_ins_.empty()) {
    if (const auto found = stand_ins_.extract(id)) stand_in = found.mapped();
  }
  return {.task = tasks_.Take(id), .stand_in = stand_in, .ticket = TicketIfFinished()};
}

bool Timetable::Withdraw(uint64_t place) {
  Departure departure = Leave(place);
  if (!departure.task) return false;
  departure.task.Drop(DropReason::kCancelled);
  if (departure.stand_in) pool_->Withdraw(departure.stand_in.value);
  return true;
}

Task Timetable::TakeQuietly(uint64_t place) {
  const std::lock_guard lock(mutex_);
  const bool quiet =
      state_ == PoolState::kRunning && (place & kPeriodicBit) == 0 && !stand_ins_.contains(place);
  return quiet ? tasks_.Take(place) : Task();
}

void Timetable::Update(const ScheduledPoolOptions& options, const ThreadPoolOptions& pool_options) {
  ScheduledPoolOptions other = options;
  {
    const std::lock_guard whole(update_mutex_);
    pool_->Update(pool_options);
    const std::lock_guard lock(mutex_);
    std::swap(options_, other);
  }
  CancelWhatShutdownDrops();
}

ScheduledPoolOptions Timetable::options() {
  const std::lock_guard whole(update_mutex_);
  return options_;
}

void Timetable::Shutdown() {
  {
    const std::lock_guard lock(mutex_);
    state_ = std::max(state_, PoolState::kShutdown);
  }
  pool_->Shutdown();
  CancelWhatShutdownDrops();
}

void Timetable::CancelWhatShutdownDrops() {
  Ticket finished;
  std::vector<uint64_t> doomed;
  {
    const std::lock_guard lock(mutex_);
    if (state_ != PoolState::kShutdown) return;
    const bool keep_periodic = options_.run_periodic_after_shutdown && !closing_;
    std::unordered_set<uint64_t> periodic_ids;
    for (const auto& [place, id] : periodic_) {
      periodic_ids.insert(id);
      if (!keep_periodic) doomed.push_back(place);
    }
    if (!options_.run_delayed_after_shutdown) {
      QueueDue(clock_.Now());  // What is due already still runs.
      for (const uint64_t id : tasks_.Waiting()) {
        if (!periodic_ids.contains(id)) doomed.push_back(id);
      }
    }
    finished = TicketIfFinished();
  }
  for (const uint64_t place : doomed) Withdraw(place);
}

std::vector<Task> Timetable::ShutdownNow() {
  Ticket ticket;
  std::vector<Task> waiting;
  {
    const std::lock_guard lock(mutex_);
    state_ = PoolState::kStopping;
    ticket = std::move(ticket_);
    periodic_.clear();
    while (const std::optional<uint64_t> id = tasks_.PopDue(TimePoint::max())) {
      waiting.push_back(HandBack(tasks_.Take(*id)));
    }
  }
  std::vector<Task> tasks = pool_->ShutdownNow();
  std::ranges::move(waiting, std::back_inserter(tasks));
  return tasks;
}

void Timetable::Close() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  Shutdown();
  // On one of the pool's own threads Close does not wait, and the delayed tasks still need this.
  pool_->NotifyWhenTerminated([self = shared_from_this()] {});
  pool_->Close();
  if (!pool_->AwaitTermination({})) return;
  // The timer thread uses the clock, which need not outlive the pool as this object may.
  std::unique_ptr<TimerQueue> joined;
  const std::lock_guard lock(mutex_);
  joined = std::move(timers_);
}

PoolStats Timetable::Stats() {
  const std::lock_guard lock(mutex_);
  PoolStats stats = pool_->Stats();
  stats.delayed = tasks_.size() - stand_ins_.size();
  return stats;
}

}  // namespace spool::internal
