// The schedules by name. Each run is an ordinary submission, and the next is planned when its
// outcome is stored, so runs never overlap.
//
// A run's request id is made of its schedule's name and its due time, which is stored before the
// run starts and moves on only after it has ended. After a crash the same run is submitted again,
// and so is found instead of repeated.

#ifndef SPOOL_SERVER_ENGINE_SCHEDULER_H_
#define SPOOL_SERVER_ENGINE_SCHEDULER_H_

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/engine/context.h"
#include "server/engine/observer.h"
#include "server/engine/pool_registry.h"
#include "server/engine/recurrence.h"
#include "server/engine/schedule_info.h"
#include "spool/timer_queue.h"

namespace spool::server {

// Checks all that depends on neither the pool nor the plugins.
absl::StatusOr<Recurrence> CheckSchedule(const std::string& name, const ScheduleSettings& settings);

// Gives a new or an existing schedule its declared settings, and keeps its counts. A run that is
// due stays so, since it may be under way.
void Redeclare(ScheduleInfo& schedule, const ScheduleSettings& settings,
               const Recurrence& recurrence, WallTime now);

class Scheduler {
 public:
  explicit Scheduler(PoolRegistry& pools) : pools_(pools), context_(pools.context()) {}

  // After the pools have been restored.
  absl::Status Restore(ScheduleInfo schedule);

  absl::StatusOr<ScheduleInfo> Get(const std::string& name) const;
  // Up to `limit` names, in order.
  std::vector<std::string> NamesAfter(const std::string& name, size_t limit) const;

  // These four block for a sync.
  absl::StatusOr<ScheduleInfo> Create(const std::string& name, ScheduleSettings settings);
  // Creates it, or changes it in place. On a pool that is shut down it is left stopped.
  absl::Status Declare(const std::string& name, const ScheduleSettings& settings);
  absl::Status Delete(const std::string& name);
  absl::Status DeleteAll(const std::string& pool);

  // The pool was shut down.
  void StopAll(const std::string& pool);

 private:
  struct Schedule {
    ScheduleInfo info;
    Recurrence recurrence;
    bool deleted = false;
    TimerId timer;
    Subscription run;
  };
  class RunObserver;

  absl::Status CheckCanRun(const ScheduleSettings& settings) const;
  absl::Status DeleteIf(const std::function<bool(const ScheduleInfo&)>& matches);
  void Submit(const std::shared_ptr<Schedule>& schedule);
  void Finished(const std::shared_ptr<Schedule>& schedule, WallTime submitted, TaskId id,
                std::optional<TaskState> state);

  // These need the mutex.
  void Start(ScheduleInfo info, Recurrence recurrence);
  void Arm(const std::shared_ptr<Schedule>& schedule);
  void Save(const ScheduleInfo& info);

  PoolRegistry& pools_;
  Context& context_;

  std::mutex change_mutex_;  // Held through a whole change, sync included.

  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Schedule>> schedules_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_SCHEDULER_H_
