// What all the parts of the engine share.

#ifndef SPOOL_SERVER_ENGINE_CONTEXT_H_
#define SPOOL_SERVER_ENGINE_CONTEXT_H_

#include <atomic>
#include <chrono>
#include <string_view>

#include "absl/status/statusor.h"
#include "server/engine/id_allocator.h"
#include "server/engine/pool_settings.h"
#include "server/engine/recorder.h"
#include "server/engine/store.h"
#include "server/engine/task_type.h"
#include "server/engine/wall_clock.h"
#include "spool/clock.h"
#include "spool/task.h"
#include "spool/thread_pool_executor.h"
#include "spool/timer_queue.h"

namespace spool::server {

// All of these must outlive the engine.
struct EngineOptions {
  const TaskCatalog& catalog;
  Store& disk;    // Also keeps pools, schedules and ids.
  Store& memory;  // The tasks of memory pools.
  Machine machine;
  Clock& clock = Clock::Real();
  const WallClock& wall_clock = WallClock::Real();
};

class Context {
 public:
  explicit Context(const EngineOptions& options);

  // The error lists the types that there are.
  absl::StatusOr<const TaskType*> FindType(std::string_view name) const;
  const Machine& machine() const { return options_.machine; }
  Recorder& recorder(Storage storage) { return storage == Storage::kDisk ? disk_ : memory_; }
  IdAllocator& ids() { return ids_; }

  // The threads on which the caller-runs policy runs tasks.
  ExecutorService& callers() { return callers_; }

  Clock& clock() const { return options_.clock; }
  WallTime Now() const { return options_.wall_clock.Now(); }

  // `callback` runs on the one timer thread, so it must not block. Equal times run in order.
  TimerId At(WallTime time, Task callback);
  TimerId After(Micros delay, Task callback);
  void CancelTimer(TimerId timer) { timers_.Cancel(timer); }

  // Runs `work` on one of a few threads that may block. Does nothing once the engine has stopped.
  void Post(Task work) { background_.Offer(work); }

  // The life cycle only moves forward: running, draining, interrupting, stopped.
  bool draining() const { return draining_; }
  absl::Status CheckNotDraining() const;
  void BeginDrain() { draining_ = true; }
  // From then on, a task that is stopped or handed back has no outcome, and stays stored.
  bool interrupting() const { return interrupting_; }
  void BeginInterrupt() { interrupting_ = true; }
  // Ends background work and makes the last commits.
  void Stop();

 private:
  const EngineOptions options_;
  std::atomic<bool> draining_ = false;
  std::atomic<bool> interrupting_ = false;
  std::atomic<std::chrono::nanoseconds> clock_offset_{};

  // Each of these may use those above it until it is destroyed.
  ThreadPoolExecutor background_;
  Recorder disk_;
  Recorder memory_;
  IdAllocator ids_;
  ThreadPoolExecutor callers_;
  TimerQueue timers_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_CONTEXT_H_
