#include "server/plugins/plugin_trial.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <thread>
#include <tuple>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "server/plugins/image_file.h"
#include "server/plugins/shared_object.h"
#include "server/plugins/signal_name.h"
#include "server/status_macros.h"

namespace spool::server {
namespace {

// The child's arguments are this and then descriptors: the report, the image and its neighbours.
constexpr char kFlag[] = "--try-plugin";
// The report is a reason, or else this and the names of the plugin and its types, a line each. An
// exit status would not do, since the plugin may call exit(0).
constexpr std::string_view kLoaded = "loaded\n";
constexpr auto kPoll = std::chrono::milliseconds(2);

absl::StatusOr<pid_t> Start(const std::filesystem::path& program, const std::vector<int>& fds) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup destroy = [&] {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  };
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  std::vector<std::string> arguments = {"spoold", kFlag};
  for (const int fd : fds) {
    posix_spawn_file_actions_adddup2(&actions, fd, fd);  // Clears its close-on-exec.
    arguments.push_back(std::to_string(fd));
  }
  std::vector<char*> argv(arguments.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();
  pid_t child = 0;
  const int error =
      posix_spawn(&child, program.c_str(), &actions, &attributes, argv.data(), environ);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot start a process to try it");
  return child;
}

// How the child ended, or nothing if it took too long. Either way its whole group is killed.
std::optional<siginfo_t> Finish(pid_t child, Duration timeout) {
  const TimePoint deadline = Deadline(timeout);
  siginfo_t end{};
  // Until the child is reaped, no other group can have its number.
  while (waitid(P_PID, child, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid == 0 &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(kPoll);
  }
  kill(-child, SIGKILL);
  waitpid(child, nullptr, 0);
  return end.si_pid == 0 ? std::nullopt : std::optional(end);
}

std::string ToReport(const PluginInfo& info) {
  std::string report = std::string(kLoaded) + info.name;
  for (const PluginInfo::Type& type : info.types) absl::StrAppend(&report, "\n", type.name);
  return report;
}

PluginInfo FromReport(const std::string& report) {
  const std::vector<std::string> names = absl::StrSplit(report.substr(kLoaded.size()), '\n');
  PluginInfo info = {.name = names.front()};
  for (const std::string& name : std::span(names).subspan(1)) info.types.push_back({.name = name});
  return info;
}

}  // namespace

absl::StatusOr<PluginInfo> TryPlugin(const TrialOptions& options, int image,
                                     const std::vector<int>& neighbours) {
  const UniqueFd report(memfd_create("trial", MFD_CLOEXEC));
  if (!report) return absl::ErrnoToStatus(errno, "cannot start a process to try it");
  std::vector<int> fds = {report.get(), image};
  fds.insert(fds.end(), neighbours.begin(), neighbours.end());
  SPOOL_ASSIGN_OR_RETURN(const pid_t child, Start(options.program, fds));
  const std::optional<siginfo_t> end = Finish(child, options.timeout);
  SPOOL_ASSIGN_OR_RETURN(const std::string verdict, ReadWhole(report.get()));

  if (end && end->si_code != CLD_EXITED) {
    return absl::InvalidArgumentError("loading it ends in " + SignalName(end->si_status));
  }
  if (verdict.starts_with(kLoaded)) return FromReport(verdict);
  if (!verdict.empty()) return absl::InvalidArgumentError(verdict);
  if (end) {
    return absl::InvalidArgumentError(
        absl::StrCat("loading it ends in an exit with status ", end->si_status));
  }
  const std::chrono::nanoseconds limit = options.timeout;
  return absl::DeadlineExceededError(
      absl::StrCat("it did not load within ", absl::FormatDuration(absl::FromChrono(limit)),
                   "; shorten its set-up, or raise --plugin-timeout. To have it tried again as it "
                   "is, touch the file"));
}

void ServeTrial(std::span<const std::string> arguments) {
  if (arguments.size() < 3 || arguments[0] != kFlag) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);

  for (const std::string& argument : arguments.subspan(3)) {
    const int neighbour = std::stoi(argument);
    if (const auto contents = ReadImage(neighbour); contents.ok()) {
      OpenImage(neighbour, *contents).IgnoreError();
    }
  }
  const absl::StatusOr<LoadedPlugin> plugin = LoadPlugin(std::stoi(arguments[2]));
  const std::string verdict =
      plugin.ok() ? ToReport(plugin->info) : std::string(plugin.status().message());
  std::ignore = write(std::stoi(arguments[1]), verdict.data(), verdict.size());
  std::_Exit(EXIT_SUCCESS);
}

}  // namespace spool::server
