// What the catalog asks of process isolation.

#ifndef SPOOL_SERVER_PLUGINS_ISOLATED_RUNNER_H_
#define SPOOL_SERVER_PLUGINS_ISOLATED_RUNNER_H_

#include <atomic>
#include <cstddef>
#include <string>

#include "server/engine/task_type.h"
#include "server/unique_fd.h"

namespace spool::server {

// One version of one plugin. It lives as long as its catalog, so its address identifies it.
struct PluginImage {
  UniqueFd fd;  // For LoadPlugin, in any process.
  // A reload has replaced or removed it. A rollback clears this again.
  std::atomic<bool> superseded = false;
};

class IsolatedRunner {
 public:
  // As TaskType::Run, of the image's type with that index, in another process.
  virtual Verdict Run(const PluginImage& image, size_t type_index, const Invocation& invocation,
                      std::string& output) noexcept = 0;

 protected:
  ~IsolatedRunner() = default;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_ISOLATED_RUNNER_H_
