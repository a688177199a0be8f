#ifndef SPOOL_CORE_SRC_TIMETABLE_H_
#define SPOOL_CORE_SRC_TIMETABLE_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "core/src/pool_core.h"
#include "core/src/spin_lock.h"
#include "core/src/timer_heap.h"
#include "spool/scheduled_thread_pool_executor.h"
#include "spool/timer_queue.h"

namespace spool::internal {

// What a scheduled pool adds to a PoolCore: the tasks that wait for their time.
//
// A task stays here until a worker starts it. When it comes due, only a stand-in joins the pool's
// queue, so one id cancels it wherever it is. One ticket keeps the pool alive for all of them.
//
// An idle worker fetches due tasks itself, which is quicker than being woken for them. The timer
// thread does it when no worker is watching, and otherwise only looks for those left overdue.
//
// This lock is taken before the pool's, and none of the user's code runs under it.
class Timetable final : public TaskHolder, public std::enable_shared_from_this<Timetable> {
 public:
  static std::shared_ptr<Timetable> Create(PoolCore& pool, const ScheduledPoolOptions& options);
  Timetable(PoolCore& pool, const ScheduledPoolOptions& options);
  ~Timetable() override { Unregister(); }

  Scheduled AddDelayed(Task& task, Duration delay);
  ScheduledFuture<void> AddPeriodic(std::function<void(StopToken)> body,
                                    const Recurrence& recurrence);
  bool Withdraw(uint64_t place) override;
  Task TakeQuietly(uint64_t place) override;

  // Applies `pool_options` to the pool and `options` here, as one change.
  void Update(const ScheduledPoolOptions& options, const ThreadPoolOptions& pool_options);
  ScheduledPoolOptions options();

  void Shutdown();
  std::vector<Task> ShutdownNow();

  // What the pool's destructor does.
  void Close();
  PoolStats Stats();

 private:
  class StandIn;
  class Periodic;

  // A task on its way out, and what must be let go of with it once the lock is released.
  struct Departure {
    Task task;
    QueuePlace stand_in;
    Ticket ticket;
  };

  static constexpr uint64_t kPeriodicBit = uint64_t{1} << 63;  // Of a place.

  // Takes the task, or releases `lock` and rejects it. Returns its id, or 0.
  uint64_t Admit(std::unique_lock<SpinLock>& lock, Task& task, TimePoint now, TimePoint due);
  // Enters a periodic task's next run. False if it has been withdrawn.
  bool Repeat(uint64_t place, Task& task, TimePoint due);
  Departure Leave(uint64_t place);
  void CancelWhatShutdownDrops();
  void OnWorkerWake();
  void OnAlarm();

  // These need the lock.
  void Expect(TimePoint due);
  void SetAlarm(TimePoint due);
  void QueueDue(TimePoint now);
  Ticket TicketIfFinished();

  const std::shared_ptr<PoolCore> pool_;
  Clock& clock_;
  std::atomic<uint64_t> periodic_count_{0};
  // Keeps concurrent updates whole, and is taken first. An update may run a callback that updates.
  std::recursive_mutex update_mutex_;

  SpinLock mutex_;  // Guards the rest.
  TimerHeap tasks_;
  std::unordered_map<uint64_t, QueuePlace> stand_ins_;  // By the id of a task that is due.
  std::unordered_map<uint64_t, uint64_t> periodic_;     // From its place to its latest id.
  ScheduledPoolOptions options_;                        // Written under both locks.
  PoolState state_ = PoolState::kRunning;
  bool closing_ = false;
  Ticket ticket_;
  bool watched_ = false;  // By a worker, since the alarm was set.
  TimerId alarm_;
  TimePoint alarm_at_ = TimePoint::max();
  std::unique_ptr<TimerQueue> timers_;
};

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_TIMETABLE_H_
