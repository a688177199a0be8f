// spoold: reads its options, wires its parts, and serves until it is asked to stop.

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <iostream>

#include "absl/synchronization/mutex.h"
#include "server/engine/engine.h"
#include "server/engine/limits.h"
#include "server/host/config_file.h"
#include "server/host/data_directory.h"
#include "server/host/init.h"
#include "server/host/logging.h"
#include "server/host/memory_limit.h"
#include "server/host/options.h"
#include "server/host/process.h"
#include "server/host/sockets.h"
#include "server/journal/journal.h"
#include "server/metrics/metrics_server.h"
#include "server/plugins/crash_guard.h"
#include "server/plugins/plugin_catalog.h"
#include "server/plugins/plugin_check.h"
#include "server/plugins/process/worker_runner.h"
#include "server/rpc/declared_messages.h"
#include "server/rpc/listeners/listeners.h"
#include "server/rpc/services.h"
#include "server/status_macros.h"
#include "spdlog/spdlog.h"
#include "spool/cpu_count.h"

namespace spool::server {
namespace {

constexpr int kWrongUsage = 2;
constexpr size_t kMemoryJournalBytes = 256 * kMiB;
constexpr Duration kSignalPoll = std::chrono::milliseconds(20);
constexpr std::chrono::seconds kClosingLimit(1);

// Returns false if tasks still run at the time-out, or at a second request to stop.
bool AwaitRunningTasks(Engine& engine, Duration timeout) {
  const TimePoint deadline = Deadline(timeout);
  while (!engine.AwaitIdle(std::min(timeout, kSignalPoll))) {
    if (TakeStopRequest() || std::chrono::steady_clock::now() >= deadline) return false;
  }
  return true;
}

PluginCatalog::Options CatalogOptions(const Options& options, const Declarations& declared) {
  std::vector directories = options.plugin_dirs;
  directories.insert(directories.begin(), BundledPluginDirectory());
  return {.directories = directories,
          .candidate = options.check_plugin,
          .settings = declared.plugins,
          .trial = {.program = "/proc/self/exe", .timeout = options.plugin_timeout}};
}

absl::StatusOr<std::vector<PluginChange>> ReloadPlugins(const Declarations& declared,
                                                        PluginCatalog& plugins, Engine& engine) {
  SPOOL_ASSIGN_OR_RETURN(auto changes, plugins.Reload(declared.plugins));
  engine.pools().PluginsChanged();
  return changes;
}

// What SIGHUP does: takes up all that the config file declares.
absl::Status Reload(const Options& options, PluginCatalog& plugins, Engine& engine) {
  SPOOL_ASSIGN_OR_RETURN(const Declarations declared, ReadDeclarations(options.config_file));
  SPOOL_ASSIGN_OR_RETURN(const Declared work, ToDeclared(declared.pools, declared.schedules));
  // Plugins come first, since a new schedule may need a new task type.
  SPOOL_RETURN_IF_ERROR(ReloadPlugins(declared, plugins, engine).status());
  return ApplyDeclared(work, engine.pools(), engine.schedules());
}

absl::Status CheckPlugin(const Options& options) {
  spdlog::set_level(spdlog::level::off);
  SPOOL_ASSIGN_OR_RETURN(const Declarations declared, ReadDeclarations(options.config_file));
  SPOOL_ASSIGN_OR_RETURN(const std::string text, CheckPlugin(CatalogOptions(options, declared)));
  std::cout << text;
  return absl::OkStatus();
}

absl::Status Serve(const Options& options) {
  SPOOL_ASSIGN_OR_RETURN(const Declarations declared, ReadDeclarations(options.config_file));
  SPOOL_ASSIGN_OR_RETURN(const Declared work, ToDeclared(declared.pools, declared.schedules));
  // Whatever can fail cheaply comes before the engine, which starts the stored tasks.
  SPOOL_ASSIGN_OR_RETURN(const auto data_dir, DataDirectory::Lock(options.data_dir));
  SPOOL_ASSIGN_OR_RETURN(auto tcp, PrepareTcpAccess(options.tcp, data_dir));
  if (options.metrics) SPOOL_RETURN_IF_ERROR(ListenOnTcp(*options.metrics).status());
  // A new journal gives out the old one's ids again, to tasks that have done nothing.
  if (access(data_dir.journal().c_str(), F_OK) != 0) unlink(data_dir.running_tasks().c_str());
  SPOOL_ASSIGN_OR_RETURN(const auto guard, CrashGuard::Open(data_dir.running_tasks()));
  SPOOL_ASSIGN_OR_RETURN(
      const auto supervision,
      Supervision::Begin({.helpers = HelperDirectory(),
                          .lock = data_dir.supervisors_lock(),
                          .allowed_programs = options.allowed_commands,
                          .program_directory = options.command_dir,
                          .environment = PassedEnvironment(options.passed_variables)}));
  WorkerRunner workers(*supervision);
  PluginCatalog::Options catalog_options = CatalogOptions(options, declared);
  catalog_options.isolated = &workers;
  catalog_options.guard = guard.get();
  SPOOL_ASSIGN_OR_RETURN(const auto plugins, PluginCatalog::Load(catalog_options));

  const Machine machine{.cpus = AvailableCpus(), .memory_limit = MemoryLimit()};
  SPOOL_ASSIGN_OR_RETURN(const auto disk, Journal::OpenFile(data_dir.journal()));
  SPOOL_ASSIGN_OR_RETURN(const auto memory, Journal::OpenMemory(std::min(
                                                kMemoryJournalBytes, machine.memory_limit / 4)));
  SPOOL_ASSIGN_OR_RETURN(
      const auto engine,
      Engine::Open({.catalog = *plugins, .disk = *disk, .memory = *memory, .machine = machine},
                   work));

  std::unique_ptr<MetricsServer> metrics;
  if (options.metrics) {
    SPOOL_ASSIGN_OR_RETURN(
        metrics, MetricsServer::Start(*options.metrics, [&] { return engine->pools().List(); }));
  }
  Services services(*engine, *plugins, [&]() -> absl::StatusOr<std::vector<PluginChange>> {
    SPOOL_ASSIGN_OR_RETURN(const Declarations now, ReadDeclarations(options.config_file));
    return ReloadPlugins(now, *plugins, *engine);
  });
  SPOOL_ASSIGN_OR_RETURN(auto listeners, Listeners::Start({.socket = data_dir.socket(),
                                                           .tcp = std::move(tcp),
                                                           .services = services.All(),
                                                           .memory_limit = machine.memory_limit}));
  if (metrics) metrics->SetReady(true);
  spdlog::info("ready");
  // A reload may take long, and must not delay a stop. One that waits covers any later SIGHUP.
  ThreadPoolExecutor reloader(
      {.core_threads = 1, .queue_capacity = 1, .on_full = OnFull::kDiscard, .name = "reload"});
  AwaitStopRequest([&] {
    reloader.Execute([&] {
      const absl::Status status = Reload(options, *plugins, *engine);
      if (status.ok()) spdlog::info("reloaded");
      if (!status.ok()) spdlog::error("cannot reload: {}", std::string(status.message()));
    });
  });

  reloader.ShutdownNow();
  engine->BeginDrain();
  if (metrics) metrics->SetReady(false);
  listeners->FailHealthChecks();
  spdlog::info("draining: running tasks may finish, unless a second signal comes");
  if (!AwaitRunningTasks(*engine, options.drain_timeout)) {
    spdlog::warn("interrupting running tasks: those of disk pools run again at the next start");
  }
  guard->NoteOrderlyStop();
  const bool tasks_ended = engine->Stop();

  // The journal is synced, so nothing is lost if a stalled client leaves no time to tidy up.
  ExitWithin(kClosingLimit);
  supervision->End();
  listeners.reset();
  spdlog::info(tasks_ended ? "stopped" : "stopped, although a task ignored its stop request");
  if (!tasks_ended) std::_Exit(EXIT_SUCCESS);  // Its thread still uses the engine.
  return absl::OkStatus();
}

int Main(const std::vector<std::string>& arguments) {
  ServeTrial(arguments);
  const absl::StatusOr<OptionsOrText> parsed = ReadOptions(arguments, std::getenv);
  if (!parsed.ok()) {
    std::cerr << "spoold: " << parsed.status().message() << "\nSee spoold --help.\n";
    return kWrongUsage;
  }
  const auto* options = std::get_if<Options>(&*parsed);
  if (options == nullptr) {
    std::cout << std::get<std::string>(*parsed);
    return EXIT_SUCCESS;
  }
  if (!options->check_plugin.empty()) {
    const absl::Status status = CheckPlugin(*options);
    if (!status.ok()) std::cerr << status.message() << '\n';
    return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
  }
  LeaveInitBehind();
  CatchSignals();
  RaiseDescriptorLimit();
  StartLogging(options->log_level);
  spdlog::info("spoold {} is starting in {}", SPOOL_VERSION, options->data_dir.string());
  const absl::Status status = Serve(*options);
  if (!status.ok()) spdlog::error(std::string(status.message()));
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace spool::server

int main(int argc, char** argv) {
  // Debian's Abseil tracks the order of gRPC's locks even in a release build, at great cost.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  return spool::server::Main({argv + 1, argv + argc});
}
