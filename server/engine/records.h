// What is stored about tasks. The unit is the batch: tasks of one submission that took consecutive
// ids share a header and a body, and their outcomes are gathered into blocks as they finish.

#ifndef SPOOL_SERVER_ENGINE_RECORDS_H_
#define SPOOL_SERVER_ENGINE_RECORDS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/engine/inputs.h"
#include "server/engine/task.h"
#include "server/engine/wall_clock.h"

namespace spool::server {

// The request id of a replay is this and its original's id.
inline constexpr std::string_view kReplayPrefix = "spool/retry/";

struct BatchHeader {
  TaskId first_id = 0;
  uint32_t count = 0;
  std::string pool;
  std::string type;
  WallTime submitted;
  TaskOptions options;

  std::string request_id;
  uint32_t request_index = 0;  // Where the batch starts among its submission's inputs.
  uint64_t digest = 0;         // Of the whole submission, if it has a request id.

  IdRange ids() const { return {first_id, count}; }
};

// What it takes to run a batch's tasks, and is of no use once they have succeeded.
struct BatchBody {
  Inputs inputs;
  Inputs keys;  // None, or one for each input.
  std::vector<TaskId> after;

  std::string_view KeyOf(uint32_t index) const {
    return keys.size() == 0 ? std::string_view() : keys[index];
  }

  BatchBody Slice(uint32_t first, uint32_t count) const {
    return {inputs.Slice(first, count), keys.size() == 0 ? Inputs() : keys.Slice(first, count),
            after};
  }
};

// What must be known after a restart about tasks that were running.
struct Marks {
  std::vector<TaskId> started;  // Of those that have a deadline to start.
  std::vector<TaskId> stopped;  // A client has asked them to stop.

  bool empty() const { return started.empty() && stopped.empty(); }
};

// A task's payload is its result if it succeeded, and otherwise its error's message.
struct Outcome {
  uint32_t index = 0;  // In its batch.
  uint32_t size = 0;   // Of the payload, even if that is gone.
  uint32_t attempts = 0;
  TaskState state = TaskState::kSucceeded;
  bool ran : 1 = false;  // It ended with an attempt, and not before or between them.
  bool caller_ran : 1 = false;
  bool released : 1 = false;  // The payload is gone.
  bool purged : 1 = false;    // Remembered only so that recovery does not run the task again.
  WallTime started;           // If it ran.
  WallTime finished;

  size_t stored_size() const { return released ? 0 : size; }
  bool operator==(const Outcome&) const = default;
};

struct OutcomeBlock {
  std::vector<Outcome> outcomes;
  std::string payloads;        // In the same order.
  std::string plugin_version;  // Of all those that ran.

  // Calls visit(outcome, payload) for each.
  template <typename Visitor>
  void ForEach(const Visitor& visit) const {
    const char* payload = payloads.data();
    for (const Outcome& outcome : outcomes) {
      visit(outcome, std::string_view(payload, outcome.stored_size()));
      payload += outcome.stored_size();
    }
  }
};

// Empty for a task that succeeded.
std::string ErrorOf(const Outcome& outcome, std::string_view payload);

// What all the tasks of a batch have in common, with the id of one.
TaskInfo Describe(const BatchHeader& batch, uint32_t index);

// A finished task, but for what is in its batch's body and its retried attempts. `payload` is not
// read if it is a result over the limit.
TaskInfo Describe(const BatchHeader& batch, const OutcomeBlock& block, const Outcome& outcome,
                  std::string_view payload, size_t inline_limit);

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_RECORDS_H_
