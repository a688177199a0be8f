#include "server/daemon.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <utility>

#include "server/engine/limits.h"
#include "server/host/memory_limit.h"
#include "server/host/process.h"
#include "server/host/sockets.h"
#include "server/plugins/plugin_check.h"
#include "server/rpc/declared_messages.h"
#include "server/status_macros.h"
#include "spdlog/spdlog.h"
#include "spool/cpu_count.h"

namespace spool::server {

namespace {

constexpr size_t kMemoryJournalBytes = 256 * kMiB;
constexpr Duration kSignalPoll = std::chrono::milliseconds(20);
constexpr std::chrono::seconds kClosingLimit(1);

PluginCatalog::Options CatalogOptions(const Options& options, const Declarations& declared) {
  std::vector directories = options.plugin_dirs;
  directories.insert(directories.begin(), BundledPluginDirectory());
  return {.directories = directories,
          .candidate = options.check_plugin,
          .settings = declared.plugins,
          .trial = {.program = "/proc/self/exe", .timeout = options.plugin_timeout}};
}

// Returns false if tasks still run at the time-out, or at a second request to stop.
bool AwaitRunningTasks(Engine& engine, Duration timeout) {
  const TimePoint deadline = Deadline(timeout);
  while (!engine.AwaitIdle(std::min(timeout, kSignalPoll))) {
    if (TakeStopRequest() || std::chrono::steady_clock::now() >= deadline) return false;
  }
  return true;
}

}  // namespace

absl::Status Daemon::Start() {
  // Whatever can fail cheaply comes before the engine, which starts the stored tasks.
  SPOOL_ASSIGN_OR_RETURN(const Declarations declared, ReadDeclarations(options_.config_file));
  SPOOL_ASSIGN_OR_RETURN(const Declared work, ToDeclared(declared.pools, declared.schedules));
  SPOOL_ASSIGN_OR_RETURN(data_dir_, DataDirectory::Lock(options_.data_dir));
  SPOOL_ASSIGN_OR_RETURN(auto tcp, PrepareTcpAccess(options_.tcp, *data_dir_));
  if (options_.metrics) SPOOL_RETURN_IF_ERROR(ListenOnTcp(*options_.metrics).status());
  SPOOL_RETURN_IF_ERROR(LoadPlugins(declared));
  const Machine machine{.cpus = AvailableCpus(), .memory_limit = MemoryLimit()};
  SPOOL_RETURN_IF_ERROR(OpenEngine(work, machine));

  if (options_.metrics) {
    const auto pools = [this] { return engine_->pools().List(); };
    SPOOL_ASSIGN_OR_RETURN(metrics_, MetricsServer::Start(*options_.metrics, pools));
  }
  services_.emplace(*engine_, *plugins_, [this]() -> absl::StatusOr<std::vector<PluginChange>> {
    SPOOL_ASSIGN_OR_RETURN(const Declarations now, ReadDeclarations(options_.config_file));
    return ReloadPlugins(now);
  });
  SPOOL_ASSIGN_OR_RETURN(listeners_, Listeners::Start({.socket = data_dir_->socket(),
                                                       .tcp = std::move(tcp),
                                                       .services = services_->All(),
                                                       .memory_limit = machine.memory_limit}));
  if (metrics_) metrics_->SetReady(true);
  spdlog::info("ready");
  return absl::OkStatus();
}

absl::Status Daemon::LoadPlugins(const Declarations& declared) {
  // A new journal gives out the old one's ids again, to tasks that have done nothing.
  if (access(data_dir_->journal().c_str(), F_OK) != 0) unlink(data_dir_->running_tasks().c_str());
  SPOOL_ASSIGN_OR_RETURN(guard_, CrashGuard::Open(data_dir_->running_tasks()));
  SPOOL_ASSIGN_OR_RETURN(
      supervision_,
      Supervision::Begin({.helpers = HelperDirectory(),
                          .lock = data_dir_->supervisors_lock(),
                          .allowed_programs = options_.allowed_commands,
                          .program_directory = options_.command_dir,
                          .environment = PassedEnvironment(options_.passed_variables)}));
  PluginCatalog::Options catalog = CatalogOptions(options_, declared);
  catalog.isolated = &workers_.emplace(*supervision_);
  catalog.guard = guard_.get();
  SPOOL_ASSIGN_OR_RETURN(plugins_, PluginCatalog::Load(catalog));
  return absl::OkStatus();
}

absl::Status Daemon::OpenEngine(const Declared& declared, const Machine& machine) {
  SPOOL_ASSIGN_OR_RETURN(disk_, Journal::OpenFile(data_dir_->journal()));
  SPOOL_ASSIGN_OR_RETURN(
      memory_, Journal::OpenMemory(std::min(kMemoryJournalBytes, machine.memory_limit / 4)));
  SPOOL_ASSIGN_OR_RETURN(
      engine_,
      Engine::Open({.catalog = *plugins_, .disk = *disk_, .memory = *memory_, .machine = machine},
                   declared));
  return absl::OkStatus();
}

void Daemon::Reload() {
  reloader_.Execute([this] {
    if (const absl::Status status = ReloadAll(); status.ok()) {
      spdlog::info("reloaded");
    } else {
      spdlog::error("cannot reload: {}", std::string(status.message()));
    }
  });
}

absl::Status Daemon::ReloadAll() {
  SPOOL_ASSIGN_OR_RETURN(const Declarations declared, ReadDeclarations(options_.config_file));
  SPOOL_ASSIGN_OR_RETURN(const Declared work, ToDeclared(declared.pools, declared.schedules));
  // Plugins come first, since a new schedule may need a new task type.
  SPOOL_RETURN_IF_ERROR(ReloadPlugins(declared).status());
  return ApplyDeclared(work, engine_->pools(), engine_->schedules());
}

absl::StatusOr<std::vector<PluginChange>> Daemon::ReloadPlugins(const Declarations& declared) {
  SPOOL_ASSIGN_OR_RETURN(auto changes, plugins_->Reload(declared.plugins));
  engine_->pools().PluginsChanged();
  return changes;
}

void Daemon::Stop() {
  reloader_.ShutdownNow();
  engine_->BeginDrain();
  if (metrics_) metrics_->SetReady(false);
  listeners_->FailHealthChecks();
  spdlog::info("draining: running tasks may finish, unless a second signal comes");
  if (!AwaitRunningTasks(*engine_, options_.drain_timeout)) {
    spdlog::warn("interrupting running tasks: those of disk pools run again at the next start");
  }
  guard_->NoteOrderlyStop();
  const bool tasks_ended = engine_->Stop();

  // The journal is synced, so nothing is lost if a stalled client leaves no time to tidy up.
  ExitWithin(kClosingLimit);
  supervision_->End();
  listeners_.reset();
  spdlog::info(tasks_ended ? "stopped" : "stopped, although a task ignored its stop request");
  if (!tasks_ended) std::_Exit(EXIT_SUCCESS);
}

absl::StatusOr<std::string> CheckPlugin(const Options& options) {
  spdlog::set_level(spdlog::level::off);
  SPOOL_ASSIGN_OR_RETURN(const Declarations declared, ReadDeclarations(options.config_file));
  return CheckPlugin(CatalogOptions(options, declared));
}

}  // namespace spool::server
