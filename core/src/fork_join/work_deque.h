// A worker's deque, in two parts. The newest jobs are hidden on the owner's ForkStack, which it
// uses without a lock or a fence. The older ones are shared, in a list under a lock. Jobs move one
// way, from hidden to shared, and all at once.
//
//              the owner forks                 a thief finds the list empty
//      OPEN  ------------------>  HIDING  --------------------------------->  ASKED
//        ^                          ^               the owner forks             |
//        |                          +-------------------------------------------+
//        +----------------------------------------------------------------------+
//                    the owner joins, or a thief that has waited forces it
//
// Unless the deque is HIDING, the stack's alarm is set, which sends the owner to the lock after
// each push or pop, where it shares all that it hid. An owner that is busy never looks, so a thief
// that has waited shares the jobs itself. That is Dekker's protocol with the whole cost on one
// side:
//
//      owner: store top;   LightFence; load alarm
//      thief: store alarm; HeavyFence; load top
//
// Either the thief sees the pop and leaves that job alone, or the owner sees the alarm and waits
// for the lock that the thief holds. Without HeavyFence, deques stay OPEN.
//
// Sleep. A deque that is OPEN and empty is *settled*: it has no work, and cannot get any without
// its owner taking the lock. Idle workers sleep only while every deque is settled, and whoever
// unsettles one wakes a worker, so a hidden job is never left behind a busy owner. A joiner can use
// only descendants of what it awaits. It sleeps once every deque that could get one is OPEN, and
// leaves word there to be woken when the owner next takes the lock.

#ifndef SPOOL_CORE_SRC_FORK_JOIN_WORK_DEQUE_H_
#define SPOOL_CORE_SRC_FORK_JOIN_WORK_DEQUE_H_

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "spool/internal/atomic.h"
#include "spool/internal/fork_stack.h"
#include "spool/internal/mutex.h"
#include "spool/internal/parker.h"

namespace spool::internal {

// Tells a pool's idle workers whether any of its deques may have work.
class WorkSignal {
 public:
  // A worker sleeps only if it has listed itself as a sleeper, fenced, and then found this false.
  bool Raised() const { return unsettled_.load(std::memory_order_relaxed) != 0; }

  // Wakes one worker if the signal is raised. Whoever raises it calls this, and so does a worker
  // that stops looking for work, in case it was that one.
  void PassOn() {
    if (!Raised()) return;
    Fence();  // pairs with that of a worker on its way to sleep
    WakeWorker();
  }

 protected:
  ~WorkSignal() = default;

 private:
  friend class WorkDeque;

  // Wakes a listed sleeper, if there is one. Called with no deque locked.
  virtual void WakeWorker() = 0;

  alignas(kCacheLine) Atomic<size_t> unsettled_ = 0;
};

class alignas(kCacheLine) WorkDeque {
 public:
  enum class End : uint8_t { kNewest, kOldest };

  // What a thief does about an owner that has been asked and has not answered.
  enum class Manner : uint8_t { kWait, kForce };

  WorkDeque(WorkSignal& signal, bool may_hide) : signal_(signal), may_hide_(may_hide) {}

  // For the owner.

  // Makes the caller the owner. `stack` must stay until Detach; shared jobs may stay beyond that.
  void Attach(ForkStack& stack, uintptr_t stack_limit);
  void Detach();

  // Shares the hidden jobs, and hides the next ones.
  void Share();
  // Shares the hidden jobs, and the next one too. For an owner that goes idle or blocks.
  void Open();
  void PushShared(ForkJob& job, void (*release)(ForkJob&));
  // Takes a job whose serial is at least `from`, if there is one.
  ForkJob* Pop(End end, uint64_t from);
  // Takes `job`, from this deque or from another of the pool, unless someone has taken it.
  bool Claim(ForkJob& job, WorkDeque& home);
  // Marks a job that the owner has run as done. Its joiner may destroy it at once.
  void Finish(ForkJob& job);

  // For other workers. `thief` is the caller's own deque, which must hide no job.

  // Takes the oldest job, or else moves the deque one step towards OPEN.
  ForkJob* Steal(WorkDeque& thief, Manner manner);
  // As Steal with kWait, but takes only a descendant of `awaited`, from the deque of its runner.
  static ForkJob* StealFor(ForkJob& awaited, WorkDeque& thief);
  // The same with kForce, and from the runner's thieves too, and from theirs. If none of them has
  // or hides such a job, sleeps until that may have changed or `awaited` is done.
  static ForkJob* StealForOrSleep(ForkJob& awaited, WorkDeque& thief);

  // For anyone. Both may be out of date.
  size_t shared_jobs() const { return shared_jobs_.load(std::memory_order_relaxed); }
  bool settled() const { return mode() == Mode::kOpen && shared_jobs() == 0; }

 private:
  enum class Mode : uint8_t { kOpen, kHiding, kAsked };
  class OwnerLock;
  struct Lead;

  struct JobList {
    // Puts `job` just after `older`, or first if that is null.
    void Insert(ForkJob& job, ForkJob* older);
    void Remove(ForkJob& job);

    Plain<ForkJob*> oldest = nullptr;
    Plain<ForkJob*> newest = nullptr;
  };

  Mode mode() const { return mode_.load(std::memory_order_relaxed); }
  std::unique_lock<Mutex> LockToSteal(Manner manner);

  // These need the lock.
  void SetMode(Mode mode);
  void Link(ForkJob& job, ForkJob* older);
  void ShareFrom(ForkJob* top);
  void Take(ForkJob& job, WorkDeque& runner);
  ForkJob* TakeFrom(End end, uint64_t from, WorkDeque& runner);
  void Force();
  ForkJob* StealLocked(uint64_t from, WorkDeque& thief, Manner manner);
  void AddLeads(uint64_t from, std::vector<Lead>& leads) const;
  bool UpdateSignal();

  WorkSignal& signal_;

  // The lock guards all below. The atomics are also read without it, as hints.
  Mutex mutex_;
  Atomic<Mode> mode_ = Mode::kOpen;
  Atomic<size_t> shared_jobs_ = 0;
  JobList shared_;
  Plain<uint64_t> next_serial_ = 0;  // changes only if the owner has hidden jobs, or by its hand
  Plain<bool> signalled_ = false;    // counted in `signal_`

  Plain<ForkStack*> stack_ = nullptr;
  Plain<uintptr_t> stack_limit_ = 0;
  Plain<ForkJob*> forced_top_ =
      nullptr;  // this job and those below are shared, yet still on the stack
  Plain<bool> may_hide_;

  JobList stolen_;                        // taken from here by others, and still running
  Atomic<uint64_t> thefts_finished_ = 0;  // jobs that the owner took from others, and has finished
  std::vector<Parker*> watchers_;
  Parker parker_;  // where the owner sleeps in a join
};

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_FORK_JOIN_WORK_DEQUE_H_
