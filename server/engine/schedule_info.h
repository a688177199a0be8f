// A schedule, as clients see it and as it is stored.

#ifndef SPOOL_SERVER_ENGINE_SCHEDULE_INFO_H_
#define SPOOL_SERVER_ENGINE_SCHEDULE_INFO_H_

#include <cstdint>
#include <optional>
#include <string>

#include "server/engine/submit_spec.h"
#include "server/engine/task.h"
#include "server/engine/wall_clock.h"

namespace spool::server {

// The numbers are stored in the journal.
enum class Repeat : uint8_t { kFixedRate, kFixedDelay, kCron };

// proto/spool/v1/schedule.proto has the meaning of each field.
struct ScheduleSettings {
  std::string pool;
  std::string type;
  std::string input;
  Repeat repeat = Repeat::kFixedRate;
  Micros period{};
  Micros initial_delay{};
  std::string cron;
  std::string time_zone;

  AttemptOptions attempts;
  int32_t priority = 0;
  std::string key;
  bool no_result = false;

  bool operator==(const ScheduleSettings&) const = default;
};

struct ScheduleInfo {
  std::string name;
  ScheduleSettings settings;
  std::optional<WallTime> next_run;  // Empty once it is stopped.
  uint64_t runs = 0;
  uint64_t missed = 0;
  TaskId last_task_id = 0;
  std::optional<TaskState> last_state;
  bool declared = false;  // It goes when its declaration does.
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_SCHEDULE_INFO_H_
