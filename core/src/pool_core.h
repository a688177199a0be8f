// Admission, threads and the life cycle, for all three kinds of pool.
//
// One lock guards every decision, so each is exact. A submitter holds it for a few instructions. A
// busy worker never takes it: it has a pass (see TaskQueue), and comes back for the lock only when
// the queue is empty, or when whoever changed something has interrupted the passes.
//
// A worker is always in one of four states, and changes state only under the lock:
//
//   busy -> parked -> called -> busy           a called worker that finds nothing parks again
//   busy or parked -> dismissed                it no longer counts, and its thread is ending
//
// Parked and called workers are idle. Each idle worker adds one to the queue's capacity, and that
// is all there is to a hand-off. A worker parks only after finding the queue empty under the lock,
// and a push under it either calls a worker or finds others called already, each of which goes
// through Staff again when it wakes. So no wake-up can be lost.

#ifndef SPOOL_CORE_SRC_POOL_CORE_H_
#define SPOOL_CORE_SRC_POOL_CORE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/src/side_work.h"
#include "core/src/spin_lock.h"
#include "core/src/task_queue.h"
#include "core/src/thread.h"
#include "spool/executor.h"
#include "spool/internal/parker.h"
#include "spool/internal/task_holder.h"
#include "spool/thread_pool_executor.h"
#include "spool/timer_queue.h"

namespace spool::internal {

// `task`, changed so that destroying it unrun drops it as kReturned.
Task HandBack(Task task);

// Methods without a comment are ExecutorService's. Shared with its threads and its tickets.
class PoolCore final : public TaskHolder, public std::enable_shared_from_this<PoolCore> {
 public:
  using Offered = ExecutorService::Offered;

  // Throws as ThreadPoolOptions::Validate does.
  static std::shared_ptr<PoolCore> Create(const ThreadPoolOptions& options,
                                          std::unique_ptr<SideWork> side_work = nullptr);
  PoolCore(const ThreadPoolOptions& options, std::unique_ptr<SideWork> side_work);
  ~PoolCore() override { Unregister(); }

  // pool_admission.cc
  Offered Offer(Task& task, std::optional<OnFull> on_full, Priority priority) {
    if (const QueuePlace place = PushIfPlain(task, priority)) [[likely]]
      return {Admission::kAccepted, place};
    return OfferInFull(task, on_full, priority);
  }
  Receipt Admit(Task& task, Priority priority, TimePoint deadline = TimePoint::max()) {
    if (const QueuePlace place = PushIfPlain(task, priority)) [[likely]]
      return ReceiptFor(place.value);
    return AdmitInFull(task, priority, deadline);
  }
  // Throws `error`, or gives `task` to the rejection handler.
  void Reject(Task& task, const RejectedError& error);
  bool Withdraw(uint64_t place) override;
  void NotifyWhenRoom(Task callback);
  Ticket Reserve();
  // Calls none of the user's code unless it drops `task`.
  QueuePlace Redeem(const Ticket& ticket, Task& task, Priority priority);
  void ReleaseTicket();

  // pool_life_cycle.cc
  void Update(const ThreadPoolOptions& options);
  ThreadPoolOptions options();
  void SetPaused(bool paused);
  void Shutdown();
  std::vector<Task> ShutdownNow();
  bool AwaitTermination(Duration timeout);
  void NotifyWhenTerminated(Task callback);
  // Done once the queue is empty and every worker is idle; at once if that is so.
  std::shared_ptr<const Future<void>> WhenQuiet();
  // What a pool's destructor does.
  void Close();
  PoolStats Stats();

  // pool_staffing.cc
  size_t Prestart(size_t count);
  // Whether CallWorker would do anything. See SideWork for the protocol.
  bool HasSpareWorker() const { return has_spare_worker_.load(); }
  // Wakes the worker that parked last, or else starts a core thread; paused or shut down too.
  void CallWorker();
  // Moves both thread limits, to make up for workers that block.
  void Compensate(int threads);

  // Has the worker that parks last sleep only until the time last given to ExpectWorkAt, and call
  // `fetch` when it wakes, with no lock held. Timed work then starts with no thread to wake. It is
  // best effort, and must be set up before there are workers.
  void WatchForWork(std::function<void()> fetch) { fetch_work_ = std::move(fetch); }
  void ExpectWorkAt(TimePoint time) { work_expected_.store(time, std::memory_order_relaxed); }

  SideWork* side_work() const { return side_work_.get(); }

 private:
  // A count that one thread writes and any may read.
  class Tally {
   public:
    void Add(uint64_t amount) { value_.store(get() + amount, std::memory_order_relaxed); }
    uint64_t get() const { return value_.load(std::memory_order_relaxed); }

   private:
    std::atomic<uint64_t> value_{0};
  };

  struct alignas(kCacheLine) Worker {
    enum class State { kBusy, kParked, kCalled, kDismissed };

    bool idle() const { return state == State::kParked || state == State::kCalled; }
    void AddTallies(PoolStats& stats) const;

    // Its own, once its thread runs.
    QueuedTask next;
    bool busy = false;      // Its own view of `state`.
    bool watching = false;  // See WatchForWork.
    TaskQueue::Pass pass = TaskQueue::kNoPass;
    std::shared_ptr<const ThreadPoolOptions> options;
    Tally completed, timed, wait_nanos, run_nanos;
    StopSource stop;

    alignas(kCacheLine) Parker parker;

    // Guarded by the pool's lock.
    State state = State::kBusy;
    TimePoint idle_since;
    Thread thread;
  };
  using Workers = std::list<Worker>;

  // Holds the pool's lock, and puts off until it is released what must not be done under it.
  class Section {
   public:
    explicit Section(PoolCore& pool) : mutex_(pool.mutex_) { mutex_.lock(); }
    Section(const Section&) = delete;
    Section& operator=(const Section&) = delete;
    ~Section();

    void Wake(Worker& worker);
    void Defer(Task callback) { deferred_.push_back(std::move(callback)); }
    void DeferAll(std::vector<Task>& callbacks);

   private:
    SpinLock& mutex_;
    Parker::Wakeup wakeup_;
    std::vector<Task> deferred_;
  };

  // The common case of admission, in which the queue has room and nobody needs waking.
  [[gnu::always_inline]] QueuePlace PushIfPlain(Task& task, Priority priority) {
    const std::lock_guard lock(mutex_);
    if (!task || !queue_.SmallerThan(plain_limit_)) return {};
    const QueuePlace place = queue_.Push(task, priority, TimePoint::min());
    ++accepted_;
    return place;
  }
  Offered OfferInFull(Task& task, std::optional<OnFull> on_full, Priority priority);
  Receipt AdmitInFull(Task& task, Priority priority, TimePoint deadline);

  // The remaining methods need the lock, except those of pool_worker.cc.

  // pool_admission.cc
  Offered Decide(Section& section, Task& task, std::optional<OnFull> on_full, Priority priority);
  size_t QueueLimit() const;
  bool MightAdmit();
  TimePoint Stamp() const;

  // pool_life_cycle.cc

  bool OutOfWork();
  // Does all that follows from a change: Staff, the notifications, and termination.
  void Settle(Section& section);
  void Terminate();

  // pool_staffing.cc
  size_t CoreThreads() const;
  size_t MaxThreads() const;
  // Dismisses, calls and starts workers until they match the queue and the settings.
  void Staff(Section& section);
  bool MayCall() const;
  void CallLastParked(Section& section);
  void GrowIfOverdue();
  // With `first` as its task if that is not null, and idle otherwise. False if the system refuses.
  bool StartWorker(Task* first = nullptr);
  void Move(Worker& worker, Worker::State state);

  // pool_worker.cc
  void Work(Workers::iterator worker);
  bool TakeNext(Worker& worker);
  bool TakeWithPass(Worker& worker);
  bool TakeUnderLock(Worker& worker);
  bool SideWorkPending() const { return side_work_ != nullptr && side_work_->Pending(); }
  // Under the lock: takes a task, or parks until the time returned, or is dismissed.
  std::optional<TimePoint> Consult(Worker& worker);
  void Run(Worker& worker);
  bool OnOwnThread() const;

  Clock& clock_;
  const std::unique_ptr<SideWork> side_work_;
  std::function<void()> fetch_work_;
  std::atomic<TimePoint> work_expected_{TimePoint::max()};
  std::atomic<bool> has_spare_worker_{false};
  std::atomic<uint32_t> terminated_{0};

  alignas(kCacheLine) SpinLock mutex_;  // Guards the rest, but for the front of `queue_`.
  // Below this size an offer needs nothing but a push; 0 while any offer may need more.
  size_t plain_limit_ = 0;
  uint64_t accepted_ = 0;

  std::shared_ptr<const ThreadPoolOptions> options_;
  PoolState state_ = PoolState::kRunning;
  bool paused_ = false;
  bool terminating_ = false;
  size_t tickets_ = 0;
  PoolStats totals_;  // With the tallies of the workers that have gone.
  std::vector<Task> room_waiters_, termination_waiters_;
  std::shared_ptr<const Future<void>> quiet_;  // One for all, so a time-out leaves nothing behind.
  Task announce_quiet_;

  Workers workers_;              // Every thread that has not reached its end.
  std::vector<Worker*> parked_;  // The last to park is at the back.
  size_t threads_ = 0;           // The workers that are not dismissed.
  size_t idle_ = 0;
  size_t compensation_ = 0;
  uint64_t threads_started_ = 0;
  bool start_refused_ = false;
  Thread last_ended_;  // Each thread that ends joins the one before it.

  TaskQueue queue_;

  TimePoint stamping_since_;  // The arrival of the queued tasks that carry no time.
  TimerId grow_alarm_;
  std::unique_ptr<TimerQueue> timers_;  // Last, so that its thread is gone before what it uses.
};

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_POOL_CORE_H_
