#include "server/plugins/process/supervision.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <mutex>
#include <thread>

#include "absl/strings/str_cat.h"
#include "server/plugins/plugin_text.h"
#include "server/status_macros.h"
#include "spdlog/spdlog.h"
#include "spool/duration.h"

namespace spool::server {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kPatienceAtStart(30);
constexpr std::chrono::milliseconds kPatienceAtEnd(500);
constexpr std::chrono::milliseconds kLockRetryInterval(2);

constexpr std::string_view kHarmlessVariables[] = {
    "HOME", "LANG", "LANGUAGE", "LD_LIBRARY_PATH", "LOGNAME", "PATH", "TMPDIR", "TZ", "USER"};
constexpr char kDefaultPath[] = "PATH=/usr/local/bin:/usr/bin:/bin";

std::atomic<Supervision*> current;

// Read before main() raises it.
const rlim_t kInheritedFileLimit = []() noexcept {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}();

absl::StatusOr<UniqueFd> AwaitLock(const fs::path& path, Duration patience) {
  UniqueFd lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  const TimePoint deadline = Deadline(patience);
  while (!lock || flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return absl::ErrnoToStatus(errno, "cannot lock " + path.string());
    if (std::chrono::steady_clock::now() >= deadline) {
      return absl::UnavailableError(
          "processes that an earlier spoold ran cannot be killed yet, and their tasks must not run "
          "twice at once; see what is left under the spool-supervisor that holds " +
          path.string());
    }
    std::this_thread::sleep_for(kLockRetryInterval);
  }
  return lock;
}

absl::Status CheckPrograms(const Supervision::Options& options) {
  std::error_code ignored;
  for (const fs::path& program : options.allowed_programs) {
    if (fs::is_regular_file(program, ignored) && access(program.c_str(), X_OK) == 0) continue;
    return absl::InvalidArgumentError(absl::StrCat(
        "--allow-command: ", ToLogText(program.native()),
        " is not an executable file; give a program's path, as `command -v NAME` prints it"));
  }
  if (fs::is_directory(options.program_directory, ignored)) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat(
      "--command-dir: ", ToLogText(options.program_directory.native()), " is not a directory"));
}

// Starts it as supervisor_main.cc expects, in a session of its own so that a signal to the daemon's
// group or terminal passes it by. Gives an errno.
int Spawn(std::string path, const std::vector<std::string>& environment, int channel, pid_t& pid) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, channel, STDIN_FILENO);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);

  sigset_t all;
  std::memset(&all, 0xff, sizeof all);  // sigfillset leaves out two, which would stay ignored.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  char version[] = SPOOL_VERSION;
  char* const arguments[] = {path.data(), version, nullptr};
  std::vector<char*> variables(environment.size() + 1);
  std::ranges::transform(environment, variables.begin(),
                         [](const std::string& text) { return const_cast<char*>(text.c_str()); });
  const int error =
      posix_spawn(&pid, path.c_str(), &files, &attributes, arguments, variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Supervision>> Supervision::Begin(Options options) {
  std::unique_ptr<Supervision> supervision(new Supervision(std::move(options)));
  if (const fs::path& lock = supervision->options_.lock; !lock.empty()) {
    SPOOL_RETURN_IF_ERROR(CheckPrograms(supervision->options_));
    absl::StatusOr<UniqueFd> held = AwaitLock(lock, Duration());
    if (absl::IsUnavailable(held.status())) {
      spdlog::info("waiting for the processes of an earlier spoold's tasks to end");
      held = AwaitLock(lock, kPatienceAtStart);
    }
    SPOOL_ASSIGN_OR_RETURN(supervision->lock_, std::move(held));
  }
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe");
  supervision->lifeline_reader_ = UniqueFd(ends[0]);
  supervision->lifeline_writer_ = UniqueFd(ends[1]);
  current = supervision.get();
  return supervision;
}

Supervision::~Supervision() {
  End();
  current = nullptr;
}

Supervision* Supervision::Current() { return current; }

absl::StatusOr<pid_t> Supervision::StartSupervisor(Channel& channel) {
  const std::shared_lock lock(mutex_);
  if (!lifeline_writer_) return absl::UnavailableError("the daemon is stopping");
  if (std::error_code error; fs::read_symlink("/proc/self", error) != std::to_string(getpid())) {
    return absl::FailedPreconditionError(
        "/proc is of another PID namespace, so a task's processes could not be found; mount this "
        "one's");
  }
  const fs::path path = options_.helpers / "spool-supervisor";
  const UniqueFd peer = channel.Open();
  pid_t pid = 0;
  if (const int error = peer ? Spawn(path, options_.environment, peer.get(), pid) : errno) {
    return absl::ErrnoToStatus(error, "cannot start " + path.string());
  }
  std::vector held = {lifeline_reader_.get()};
  if (lock_) held.push_back(lock_.get());
  channel.Send(ToFrame(HelloMessage{kInheritedFileLimit}), std::move(held));
  return pid;
}

void Supervision::End() {
  const std::lock_guard lock(mutex_);
  lifeline_writer_ = UniqueFd();
  if (!lock_) return;
  lock_ = UniqueFd();
  AwaitLock(options_.lock, kPatienceAtEnd).IgnoreError();  // The next daemon waits longer.
}

fs::path HelperDirectory() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / SPOOL_HELPER_DIR;
}

std::vector<std::string> PassedEnvironment(const std::vector<std::string>& also) {
  std::vector<std::string> passed;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const std::string_view name = variable.substr(0, variable.find('='));
    if (name.starts_with("LC_") || std::ranges::count(kHarmlessVariables, name) > 0 ||
        std::ranges::count(also, name) > 0) {
      passed.emplace_back(variable);
    }
  }
  if (std::getenv("PATH") == nullptr) passed.emplace_back(kDefaultPath);
  return passed;
}

}  // namespace spool::server
