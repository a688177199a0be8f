// A task as clients see it.

#ifndef SPOOL_SERVER_ENGINE_TASK_H_
#define SPOOL_SERVER_ENGINE_TASK_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "server/engine/wall_clock.h"

namespace spool::server {

using TaskId = uint64_t;

struct IdRange {
  TaskId first = 0;
  uint64_t count = 0;

  TaskId end() const { return first + count; }
  bool Contains(TaskId id) const { return id >= first && id < end(); }
  bool operator==(const IdRange&) const = default;
};

//   kWaiting <-> kQueued -> kRunning -> kSucceeded | kFailed | kTimedOut | kCancelled
//       ^----------retry--------'
//
// While it is not running, a task may end as kCancelled, kTimedOut, kDiscarded or kReturned.
//
// The numbers are stored in the journal and sent on the wire.
enum class TaskState : uint8_t {
  kWaiting = 1,
  kQueued = 2,
  kRunning = 3,
  kSucceeded = 4,
  kFailed = 5,
  kTimedOut = 6,
  kCancelled = 7,
  kDiscarded = 8,
  kReturned = 9,
};

inline constexpr std::array kFinalStates = {TaskState::kSucceeded, TaskState::kFailed,
                                            TaskState::kTimedOut,  TaskState::kCancelled,
                                            TaskState::kDiscarded, TaskState::kReturned};

constexpr bool IsFinal(TaskState state) { return state >= TaskState::kSucceeded; }

// In lower case, as in "timed_out".
constexpr const char* NameOf(TaskState state) {
  constexpr std::array kNames = {"waiting",   "queued",    "running",   "succeeded", "failed",
                                 "timed_out", "cancelled", "discarded", "returned"};
  return kNames[static_cast<size_t>(state) - 1];
}

// How many tasks were accepted, and how many of them have reached each final state.
class TaskCounts {
 public:
  uint64_t accepted = 0;

  uint64_t& operator[](TaskState state) { return finished_[Slot(state)]; }
  uint64_t operator[](TaskState state) const { return finished_[Slot(state)]; }

  TaskCounts& operator+=(const TaskCounts& other) {
    accepted += other.accepted;
    for (const TaskState state : kFinalStates) (*this)[state] += other[state];
    return *this;
  }

  bool operator==(const TaskCounts&) const = default;

 private:
  static size_t Slot(TaskState state) {
    return static_cast<size_t>(state) - static_cast<size_t>(TaskState::kSucceeded);
  }

  std::array<uint64_t, kFinalStates.size()> finished_{};
};

enum class OutputState : uint8_t {
  kNone,      // The task has not succeeded.
  kInline,    // `output` holds all of it.
  kStored,    // It is larger than the reader asked for.
  kReleased,  // It was released, or never kept.
};

// What a client asked for, with its pool's defaults filled in.
struct TaskOptions {
  std::optional<WallTime> due;
  std::optional<WallTime> start_by;
  Micros timeout{};  // Zero for none.
  Micros backoff{};
  uint32_t retries = 0;
  int32_t priority = 0;
  bool has_keys = false;
  bool has_dependencies = false;
  bool after_any_outcome = false;
  bool append_results = false;
  bool no_result = false;
};

// An attempt that failed or timed out, and was to be followed by another.
struct RetriedAttempt {
  TaskId task = 0;
  uint32_t number = 0;  // From 1.
  TaskState state = TaskState::kFailed;
  std::string error;
  WallTime started;
  WallTime finished;
  WallTime retry_at;
};

struct Progress {
  uint64_t done = 0;
  uint64_t total = 0;
  std::string message;
};

struct TaskInfo {
  TaskId id = 0;
  std::string pool;
  std::string type;
  std::string request_id;
  TaskState state = TaskState::kQueued;
  TaskOptions options;
  uint32_t attempts = 0;
  std::vector<RetriedAttempt> retried;
  std::string plugin_version;

  std::string key;
  std::string input;  // Empty if it is larger than the reader asked for.
  size_t input_size = 0;
  std::string output;
  size_t output_size = 0;
  OutputState output_state = OutputState::kNone;
  std::string error;

  std::string waiting_for;
  std::optional<Progress> progress;
  bool overdue = false;
  bool caller_ran = false;

  WallTime submitted;
  std::optional<WallTime> started;
  std::optional<WallTime> finished;
};

// A page of one pool's tasks, in order of id.
struct TaskQuery {
  std::string pool;
  std::optional<TaskState> state;
  TaskId after = 0;
  size_t limit = 0;
  size_t inline_limit = 0;  // Larger inputs and results are left out.
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_TASK_H_
