#ifndef SPOOL_SERVER_PLUGINS_PROCESS_WORKER_RUNNER_H_
#define SPOOL_SERVER_PLUGINS_PROCESS_WORKER_RUNNER_H_

#include <cstddef>
#include <string>

#include "server/plugins/isolated_runner.h"
#include "server/plugins/process/supervision.h"

namespace spool::server {

// Process isolation: runs each task in a spool-worker that belongs to the calling thread. The
// worker starts with the thread's first such task, and ends with the thread.
class WorkerRunner final : public IsolatedRunner {
 public:
  explicit WorkerRunner(Supervision& supervision) : supervision_(supervision) {}

  Verdict Run(const PluginImage& image, size_t type_index, const Invocation& invocation,
              std::string& output) noexcept override;

 private:
  Supervision& supervision_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PROCESS_WORKER_RUNNER_H_
