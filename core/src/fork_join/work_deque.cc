#include "core/src/fork_join/work_deque.h"

#include <climits>
#include <new>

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
    const bool watched = deque_.watched_;
    if (watched) {
      deque_.watched_ = false;
      deque_.news_.fetch_add(1, std::memory_order_relaxed);
    }
    deque_.mutex_.unlock();
    if (watched) FutexWake(&deque_.news_, INT_MAX);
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
  Link(job, newest_);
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

void WorkDeque::SetAwaited(ForkJob* job) {
  const OwnerLock lock(*this);
  SetMode(Mode::kOpen);
  awaited_ = job;
}

void WorkDeque::Finish(ForkJob& job) {
  if (job.shared.home == this && job.shared.release == nullptr) {
    job.shared.done.store(1, std::memory_order_relaxed);  // only this thread can join it
    return;
  }
  const OwnerLock lock(*this);
  job.shared.done.store(1, std::memory_order_release);  // pairs with ForkJob::Done
}

ForkJob* WorkDeque::Steal(WorkDeque& thief, Manner manner) {
  if (settled()) return nullptr;
  const std::unique_lock lock = LockToSteal(manner);
  return lock ? StealLocked(0, thief, manner) : nullptr;
}

ForkJob* WorkDeque::StealFor(ForkJob& awaited, WorkDeque& thief, Manner manner) {
  WorkDeque& runner = *awaited.shared.runner;
  std::unique_lock lock = runner.LockToSteal(manner);
  if (!lock) return nullptr;
  if (ForkJob* job = runner.StealDescendant(awaited, thief, manner)) return job;
  if (manner == Manner::kWait || runner.mode() != Mode::kOpen || IsDone(awaited)) {
    return nullptr;
  }
  // Work further down the chain needs no watch: the runner steals it, and that is news too.
  runner.watched_ = true;
  const uint32_t news = runner.news_.load(std::memory_order_relaxed);
  lock.unlock();
  FutexWait(runner.news_, news);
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

// Puts `job` in the list just after `older`, or first if that is null.
void WorkDeque::Link(ForkJob& job, ForkJob* older) {
  Plain<ForkJob*>& from_older = older != nullptr ? older->shared.newer : oldest_;
  ForkJob* const newer = from_older;
  new (&job.shared)
      ForkJob::Shared{.home = this, .serial = next_serial_, .older = older, .newer = newer};
  from_older = &job;
  (newer != nullptr ? newer->shared.older : newest_) = &job;
  shared_jobs_.store(shared_jobs() + 1, std::memory_order_relaxed);
}

void WorkDeque::ShareFrom(ForkJob* top) {
  if (top == forced_top_) return;
  ForkJob* const older = newest_;
  for (ForkJob* job = top; job != forced_top_; job = job->below) Link(*job, older);
  next_serial_ = next_serial_ + 1;
}

void WorkDeque::Take(ForkJob& job, WorkDeque& runner) {
  ForkJob* const older = job.shared.older;
  ForkJob* const newer = job.shared.newer;
  (older != nullptr ? older->shared.newer : oldest_) = newer;
  (newer != nullptr ? newer->shared.older : newest_) = older;
  shared_jobs_.store(shared_jobs() - 1, std::memory_order_relaxed);
  job.shared.runner = &runner;
  job.shared.first_child = runner.next_serial_;
}

ForkJob* WorkDeque::TakeFrom(End end, uint64_t from, WorkDeque& runner) {
  ForkJob* job = oldest_;
  if (job == nullptr) return nullptr;
  if (end == End::kNewest || job->shared.serial < from) job = newest_;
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

// The owner runs `awaited` and needs this lock to finish it, so while that is not done, all that it
// has pushed or awaited since descends from it. Each lock down the chain is only tried, and kept.
ForkJob* WorkDeque::StealDescendant(ForkJob& awaited, WorkDeque& thief, Manner manner) {
  if (IsDone(awaited)) return nullptr;
  if (ForkJob* job = StealLocked(awaited.shared.first_child, thief, manner)) return job;
  ForkJob* const next = awaited_;
  if (next == nullptr) return nullptr;
  WorkDeque& runner = *next->shared.runner;
  const std::unique_lock lock(runner.mutex_, std::try_to_lock);
  return lock ? runner.StealDescendant(*next, thief, Manner::kWait) : nullptr;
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
