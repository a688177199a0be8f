// The parts of spoold, wired together.

#ifndef SPOOL_SERVER_DAEMON_H_
#define SPOOL_SERVER_DAEMON_H_

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/engine.h"
#include "server/host/config_file.h"
#include "server/host/data_directory.h"
#include "server/host/options.h"
#include "server/journal/journal.h"
#include "server/metrics/metrics_server.h"
#include "server/plugins/crash_guard.h"
#include "server/plugins/plugin_catalog.h"
#include "server/plugins/process/worker_runner.h"
#include "server/rpc/listeners/listeners.h"
#include "server/rpc/services.h"
#include "spool/thread_pool_executor.h"

namespace spool::server {

class Daemon {
 public:
  // `options` must outlive it.
  explicit Daemon(const Options& options) : options_(options) {}

  // Returns once it serves.
  absl::Status Start();

  // Takes up all that the config file declares, in the background, and logs how that went.
  void Reload();

  // Gives running tasks the drain time, or until a second request to stop, and then stops. If one
  // ignores that, the process ends here, since its thread still uses the engine.
  void Stop();

 private:
  absl::Status LoadPlugins(const Declarations& declared);
  absl::Status OpenEngine(const Declared& declared, const Machine& machine);
  absl::StatusOr<std::vector<PluginChange>> ReloadPlugins(const Declarations& declared);
  absl::Status ReloadAll();

  const Options& options_;

  // Each uses those above it.
  std::optional<DataDirectory> data_dir_;
  std::unique_ptr<CrashGuard> guard_;
  std::unique_ptr<Supervision> supervision_;
  std::optional<WorkerRunner> workers_;
  std::unique_ptr<PluginCatalog> plugins_;
  std::unique_ptr<Journal> disk_;
  std::unique_ptr<Journal> memory_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<MetricsServer> metrics_;
  std::optional<Services> services_;
  std::unique_ptr<Listeners> listeners_;
  // A reload may take long, and must not delay a stop. One that waits covers any that comes later.
  ThreadPoolExecutor reloader_{
      {.core_threads = 1, .queue_capacity = 1, .on_full = OnFull::kDiscard, .name = "reload"}};
};

// What a daemon with these options would make of the file that they name to check.
absl::StatusOr<std::string> CheckPlugin(const Options& options);

}  // namespace spool::server

#endif  // SPOOL_SERVER_DAEMON_H_
