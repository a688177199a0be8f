// What is stored about tasks. The unit is the batch: tasks of one submission that took consecutive
// ids share a header, and their outcomes are gathered into blocks as they finish.

#ifndef SPOOL_SERVER_ENGINE_RECORDS_H_
#define SPOOL_SERVER_ENGINE_RECORDS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/engine/task.h"
#include "server/engine/wall_clock.h"

namespace spool::server {

struct BatchHeader {
  TaskId first_id = 0;
  uint32_t count = 0;
  std::string pool;
  std::string type;
  WallTime submitted;
  std::optional<WallTime> due;
  bool no_result = false;

  std::string request_id;
  uint32_t request_index = 0;  // Where the batch starts among its submission's inputs.
  uint64_t digest = 0;         // Of the whole submission, if it has a request id.

  IdRange ids() const { return {first_id, count}; }
};

// A task's payload is its result if it succeeded, and otherwise its error's message.
struct Outcome {
  uint32_t index = 0;  // In its batch.
  uint32_t size = 0;   // Of the payload, even if that is gone.
  uint32_t attempts = 0;
  TaskState state = TaskState::kSucceeded;
  bool caller_ran = false;
  bool released = false;  // The payload is gone.
  bool purged = false;    // Remembered only so that recovery does not run the task again.
  WallTime started;       // If there was an attempt.
  WallTime finished;

  size_t stored_size() const { return released ? 0 : size; }
  bool operator==(const Outcome&) const = default;
};

struct OutcomeBlock {
  std::vector<Outcome> outcomes;
  std::string payloads;  // In the same order.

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

// What all the tasks of a batch have in common, with the id of one.
TaskInfo Describe(const BatchHeader& batch, uint32_t index);

// A finished task, but for its input. `payload` is not read if it is a result over the limit.
TaskInfo Describe(const BatchHeader& batch, const Outcome& outcome, std::string_view payload,
                  size_t inline_limit);

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_RECORDS_H_
