// What the engine asks of the code that it runs. server/plugins provides it.

#ifndef SPOOL_SERVER_ENGINE_TASK_TYPE_H_
#define SPOOL_SERVER_ENGINE_TASK_TYPE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "spool/stop_token.h"

namespace spool::server {

// One run of one task.
struct Invocation {
  uint64_t task_id = 0;
  std::string_view input;
  StopToken stop;
  size_t max_output_bytes = 0;
};

enum class Verdict : uint8_t {
  kSucceeded,
  kRetryableError,
  kPermanentError,
  // The task saw its stop request, or a fork of it was skipped, so whatever it made is partial.
  kStopped,
};

class TaskType {
 public:
  virtual ~TaskType() = default;

  // Runs a task on the calling thread; many threads call this at once. `output` arrives empty, and
  // leaves with the result, or with the error's message as at most 4 KiB of valid UTF-8.
  virtual Verdict Run(const Invocation& invocation, std::string& output) const noexcept = 0;
};

class TaskCatalog {
 public:
  virtual ~TaskCatalog() = default;

  // Null for an unknown name. A type lives as long as its catalog.
  virtual const TaskType* Find(std::string_view name) const = 0;

  // In alphabetical order.
  virtual std::vector<std::string> Names() const = 0;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_TASK_TYPE_H_
