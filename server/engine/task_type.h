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

// The numbers are stored in the journal.
enum class Isolation : uint8_t { kThread, kProcess };

// Where a pool runs its tasks.
struct Sandbox {
  Isolation isolation = Isolation::kThread;
  size_t memory_limit = SIZE_MAX;  // Of each worker process.
  Duration kill_grace;             // From a stop request to the kill of a process.
};

// What a running task tells the engine, from any thread, until it returns.
class Reporter {
 public:
  // The version of the code that runs it, which must last as long as the catalog.
  virtual void SetVersion(const std::string& version) = 0;

  // `total` is 0 if it is not known. `message` is short, valid UTF-8.
  virtual void ReportProgress(uint64_t done, uint64_t total, std::string_view message) = 0;

 protected:
  ~Reporter() = default;
};

// One run of one task.
struct Invocation {
  uint64_t task_id = 0;
  std::string_view input;
  StopToken stop;
  size_t max_output_bytes = 0;
  uint32_t attempt = 1;
  Sandbox sandbox;
  Reporter* reporter = nullptr;  // May be null.

  // A task may run before it is stored, and so come back after a crash under another id. These
  // stay the same then, if the request id is not empty.
  std::string_view pool;
  std::string_view request_id;
  uint32_t request_index = 0;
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

  // Null for an unknown name. A type lives as long as its catalog, and after a reload runs the new
  // code.
  virtual const TaskType* Find(std::string_view name) const = 0;

  // In alphabetical order.
  virtual std::vector<std::string> Names() const = 0;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_TASK_TYPE_H_
