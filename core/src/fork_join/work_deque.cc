#include "core/src/fork_join/work_deque.h"

#include <algorithm>
#include <new>
#include <utility>

namespace spool::internal {
namespace {

// For a thread that holds the lock of the job's runner.
bool IsDone(const ForkJob& job) { return job.shared.done.load(std::memory_order_relaxed) != 0; }

}  // namespace

// How the owner holds the lock. It begins by sharing what it hid, which answers any thief, and ends
// by waking whoever sleeps for want of that.
class WorkDeque::OwnerLock {
 public:
  explicit OwnerLock(WorkDeque& deque) : deque_(deque) {
    deque.mutex_.lock();
    ForkStack& stack = *deque.stack_;
    if (ForkJob* top = stack.top_.load(std::memory_order_relaxed)) {
      deque.ShareFrom(top);
      deque.forced_top_ = nullptr;
      stack.Clear();
    }
    if (deque.mode() == Mode::kAsked) deque.SetMode(Mode::kOpen);
  }

  OwnerLock(const OwnerLock&) = delete;
  OwnerLock& operator=(const OwnerLock&) = delete;

  ~OwnerLock() {
    const bool unsettled = deque_.UpdateSignal();
    const std::vector<Parker*> watchers = std::exchange(deque_.watchers_, {});
    deque_.mutex_.unlock();
    for (Parker* watcher : watchers) watcher->Unpark();
    if (unsettled) deque_.signal_.PassOn();
  }

 private:
  WorkDeque& deque_;
};

void WorkDeque::Attach(ForkStack& stack, uintptr_t stack_limit) {
  const std::lock_guard lock(mutex_);
  stack_ = &stack;
  stack_limit_ = stack_limit;
}

void WorkDeque::Detach() {
  const OwnerLock lock(*this);
  SetMode(Mode::kOpen);
  stack_ = nullptr;
}

void WorkDeque::Share() {
  const OwnerLock lock(*this);
  SetMode(may_hide_ ? Mode::kHiding : Mode::kOpen);
}

void WorkDeque::Open() {
  const OwnerLock lock(*this);
  SetMode(Mode::kOpen);
}

void WorkDeque::PushShared(ForkJob& job, void (*release)(ForkJob&)) {
  const OwnerLock lock(*this);
  Link(job, shared_.newest);
  job.shared.release = release;
  next_serial_ = next_serial_ + 1;
}

ForkJob* WorkDeque::Pop(End end, uint64_t from) {
  const OwnerLock lock(*this);
  return TakeFrom(end, from, *this);
}

bool WorkDeque::Claim(ForkJob& job, WorkDeque& home) {
  const auto take = [&] {
    if (job.shared.runner != nullptr) return false;
    home.Take(job, *this);
    return true;
  };
  {
    const OwnerLock lock(*this);
    if (&home == this) return take();
  }
  const std::lock_guard lock(home.mutex_);
  const bool taken = take();
  home.UpdateSignal();
  return taken;
}

void WorkDeque::Finish(ForkJob& job) {
  WorkDeque& home = *job.shared.home;
  if (&home != this) {
    const std::lock_guard lock(home.mutex_);
    home.stolen_.Remove(job);
  } else if (job.shared.release == nullptr) {
    job.shared.done.store(1, std::memory_order_relaxed);  // only this thread can join it
    return;
  }
  const OwnerLock lock(*this);
  if (&home != this) thefts_finished_.fetch_add(1, std::memory_order_relaxed);
  job.shared.done.store(1, std::memory_order_release);  // pairs with ForkJob::Done
}

ForkJob* WorkDeque::Steal(WorkDeque& thief, Manner manner) {
  if (settled()) return nullptr;
  const std::unique_lock lock = LockToSteal(manner);
  return lock ? StealLocked(0, thief, manner) : nullptr;
}

// The runner needs its lock to finish `awaited`, so under that lock, while the job is not done, all
// that the runner has pushed since it took the job descends from it.
ForkJob* WorkDeque::StealFor(ForkJob& awaited, WorkDeque& thief) {
  WorkDeque& runner = *awaited.shared.runner;
  const std::unique_lock lock = runner.LockToSteal(Manner::kWait);
  if (!lock || IsDone(awaited)) return nullptr;
  return runner.StealLocked(awaited.shared.first_child, thief, Manner::kWait);
}

// A deque whose jobs, from a serial on, descend from the awaited one, for as long as its owner
// finishes no theft. It names no job, since that could be gone by the time the lead is followed.
struct WorkDeque::Lead {
  WorkDeque* deque;
  uint64_t from;
  uint64_t thefts_finished;
};

ForkJob* WorkDeque::StealForOrSleep(ForkJob& awaited, WorkDeque& thief) {
  std::vector<Lead> leads = {{.deque = awaited.shared.runner, .from = awaited.shared.first_child}};
  bool all_open = true;
  for (size_t i = 0; i < leads.size(); ++i) {
    const Lead lead = leads[i];
    WorkDeque& deque = *lead.deque;
    const std::lock_guard lock(deque.mutex_);
    const uint64_t finished = deque.thefts_finished_.load(std::memory_order_relaxed);
    if (i == 0 ? IsDone(awaited) : finished != lead.thefts_finished) return nullptr;
    if (ForkJob* job = deque.StealLocked(lead.from, thief, Manner::kForce)) return job;
    all_open = all_open && deque.mode() == Mode::kOpen;
    if (std::ranges::count(deque.watchers_, &thief.parker_) == 0) {
      deque.watchers_.push_back(&thief.parker_);
    }
    deque.AddLeads(lead.from, leads);
  }
  if (all_open) thief.parker_.Park();
  return nullptr;
}

// A thief that took the lock for nothing would slow the owner that it is waiting for.
std::unique_lock<Mutex> WorkDeque::LockToSteal(Manner manner) {
  if (manner == Manner::kForce) return std::unique_lock(mutex_);
  if (shared_jobs() == 0 && mode() != Mode::kHiding) return {};
  return {mutex_, std::try_to_lock};
}

void WorkDeque::SetMode(Mode mode) {
  if (mode == this->mode()) return;
  mode_.store(mode, std::memory_order_relaxed);
  const uintptr_t limit = stack_limit_;
  stack_->limit_.store(mode == Mode::kHiding ? limit : ForkStack::kAlarm,
                       std::memory_order_relaxed);
}

void WorkDeque::JobList::Insert(ForkJob& job, ForkJob* older) {
  Plain<ForkJob*>& from_older = older != nullptr ? older->shared.newer : oldest;
  ForkJob* const newer = from_older;
  job.shared.older = older;
  job.shared.newer = newer;
  from_older = &job;
  (newer != nullptr ? newer->shared.older : newest) = &job;
}

void WorkDeque::JobList::Remove(ForkJob& job) {
  ForkJob* const older = job.shared.older;
  ForkJob* const newer = job.shared.newer;
  (older != nullptr ? older->shared.newer : oldest) = newer;
  (newer != nullptr ? newer->shared.older : newest) = older;
}

void WorkDeque::Link(ForkJob& job, ForkJob* older) {
  ::new (&job.shared) ForkJob::Shared{.home = this, .serial = next_serial_};
  shared_.Insert(job, older);
  shared_jobs_.store(shared_jobs() + 1, std::memory_order_relaxed);
}

void WorkDeque::ShareFrom(ForkJob* top) {
  if (top == forced_top_) return;
  ForkJob* const older = shared_.newest;
  for (ForkJob* job = top; job != forced_top_; job = job->below) Link(*job, older);
  next_serial_ = next_serial_ + 1;
}

void WorkDeque::Take(ForkJob& job, WorkDeque& runner) {
  shared_.Remove(job);
  if (&runner != this) stolen_.Insert(job, stolen_.newest);
  shared_jobs_.store(shared_jobs() - 1, std::memory_order_relaxed);
  job.shared.runner = &runner;
  job.shared.first_child = runner.next_serial_;
}

ForkJob* WorkDeque::TakeFrom(End end, uint64_t from, WorkDeque& runner) {
  ForkJob* job = shared_.oldest;
  if (job == nullptr) return nullptr;
  if (end == End::kNewest || job->shared.serial < from) job = shared_.newest;
  if (job->shared.serial < from) return nullptr;
  Take(*job, runner);
  return job;
}

void WorkDeque::Force() {
  if (!HeavyFence()) {
    may_hide_ = false;  // the owner will answer in the end, and need not be asked again
    return;
  }
  // Pairs with ForkStack::Push.
  ForkJob* const top = stack_->top_.load(std::memory_order_acquire);
  ShareFrom(top);
  forced_top_ = top;
  SetMode(Mode::kOpen);
}

ForkJob* WorkDeque::StealLocked(uint64_t from, WorkDeque& thief, Manner manner) {
  ForkJob* job = TakeFrom(End::kOldest, from, thief);
  if (job == nullptr && mode() == Mode::kHiding) {
    SetMode(Mode::kAsked);
  } else if (job == nullptr && mode() == Mode::kAsked && manner == Manner::kForce) {
    Force();
    job = TakeFrom(End::kOldest, from, thief);
  }
  UpdateSignal();
  return job;
}

void WorkDeque::AddLeads(uint64_t from, std::vector<Lead>& leads) const {
  for (const ForkJob* job = stolen_.oldest; job != nullptr; job = job->shared.newer) {
    if (job->shared.serial < from) continue;
    WorkDeque* const runner = job->shared.runner;
    const uint64_t first_child = job->shared.first_child;
    const auto covers = [&](const Lead& lead) {
      return lead.deque == runner && lead.from <= first_child;
    };
    if (std::ranges::any_of(leads, covers)) continue;
    leads.push_back(
        {runner, first_child, runner->thefts_finished_.load(std::memory_order_relaxed)});
  }
}

// Returns whether the deque has just become unsettled, which only its owner can bring about.
bool WorkDeque::UpdateSignal() {
  const bool unsettled = !settled();
  if (unsettled == signalled_) return false;
  signalled_ = unsettled;
  if (unsettled) {
    signal_.unsettled_.fetch_add(1, std::memory_order_relaxed);
  } else {
    signal_.unsettled_.fetch_sub(1, std::memory_order_relaxed);
  }
  return unsettled;
}

}  // namespace spool::internal
