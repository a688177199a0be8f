// spoold: reads its options, starts the daemon, and serves until it is asked to stop.

#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "server/daemon.h"
#include "server/host/init.h"
#include "server/host/logging.h"
#include "server/host/options.h"
#include "server/host/process.h"
#include "spdlog/spdlog.h"

namespace spool::server {
namespace {

constexpr int kWrongUsage = 2;

int Check(const Options& options) {
  const absl::StatusOr<std::string> report = CheckPlugin(options);
  if (!report.ok()) {
    std::cerr << report.status().message() << '\n';
    return EXIT_FAILURE;
  }
  std::cout << *report;
  return EXIT_SUCCESS;
}

int Serve(const Options& options) {
  LeaveInitBehind();
  CatchSignals();
  RaiseDescriptorLimit();
  StartLogging(options.log_level);
  spdlog::info("spoold {} is starting in {}", SPOOL_VERSION, options.data_dir.string());
  Daemon daemon(options);
  if (const absl::Status status = daemon.Start(); !status.ok()) {
    spdlog::error(std::string(status.message()));
    return EXIT_FAILURE;
  }
  AwaitStopRequest([&] { daemon.Reload(); });
  daemon.Stop();
  return EXIT_SUCCESS;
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
  return options->check_plugin.empty() ? Serve(*options) : Check(*options);
}

}  // namespace
}  // namespace spool::server

int main(int argc, char** argv) {
  // Debian's Abseil tracks the order of gRPC's locks even in a release build, at great cost.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  return spool::server::Main({argv + 1, argv + argc});
}
