#include "server/engine/records.h"

namespace spool::server {

namespace {

// Tasks that never ran come by the thousand, so their messages are not stored.
const char* WhyItNeverRan(TaskState state) {
  switch (state) {
    case TaskState::kCancelled:
      return "cancelled before it could finish";
    case TaskState::kTimedOut:
      return "not started by its deadline";
    case TaskState::kDiscarded:
      return "discarded because the pool was full";
    case TaskState::kReturned:
      return "handed back because the pool was shut down";
    default:
      return "";
  }
}

}  // namespace

TaskInfo Describe(const BatchHeader& batch, uint32_t index) {
  return {.id = batch.first_id + index,
          .pool = batch.pool,
          .type = batch.type,
          .request_id = batch.request_id,
          .options = batch.options,
          .submitted = batch.submitted};
}

std::string ErrorOf(const Outcome& outcome, std::string_view payload) {
  if (outcome.state == TaskState::kSucceeded) return "";
  return std::string(payload.empty() && !outcome.ran ? WhyItNeverRan(outcome.state) : payload);
}

TaskInfo Describe(const BatchHeader& batch, const OutcomeBlock& block, const Outcome& outcome,
                  std::string_view payload, size_t inline_limit) {
  TaskInfo task = Describe(batch, outcome.index);
  task.state = outcome.state;
  task.attempts = outcome.attempts;
  task.caller_ran = outcome.caller_ran;
  if (outcome.ran) {
    task.started = outcome.started;
    task.plugin_version = block.plugin_version;
  }
  task.finished = outcome.finished;
  task.error = ErrorOf(outcome, payload);
  if (outcome.state != TaskState::kSucceeded) return task;

  task.output_size = outcome.size;
  if (outcome.released) {
    task.output_state = OutputState::kReleased;
  } else if (outcome.size > inline_limit) {
    task.output_state = OutputState::kStored;
  } else {
    task.output_state = OutputState::kInline;
    task.output = payload;
  }
  return task;
}

}  // namespace spool::server
