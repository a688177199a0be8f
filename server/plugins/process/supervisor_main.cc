// spool-supervisor: runs one program at a time for one thread of the daemon, and leaves nothing of
// it behind.
//
// It is a subreaper, so whatever the program starts stays its descendant, even in a session of its
// own, and "all of it has ended" is just "I have no child". It starts with every signal blocked and
// its channel on descriptor 0. When the channel or the lifeline closes it kills its descendants,
// and only then exits and so lets go of the lock that the next daemon waits for.

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <string>
#include <vector>

#include "server/plugins/process/channel.h"
#include "server/plugins/process/helper_program.h"
#include "server/plugins/process/process_table.h"

namespace spool::server {
namespace {

constexpr int kLongestWaitMs = 1000;

UniqueFd ChildSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  return UniqueFd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

class Supervisor {
 public:
  void Serve() {
    const std::optional<Frame> first = channel_.Receive();
    const auto hello = first ? first->As<HelloMessage>() : std::nullopt;
    held_ = channel_.TakeDescriptors();
    if (!hello || held_.empty()) return;
    // The daemon raised its own limit, and a program that uses select() cannot bear that.
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = hello->max_open_files;
    setrlimit(RLIMIT_NOFILE, &files);

    while (true) {
      while (const std::optional<Frame> frame = channel_.Next()) Handle(*frame);
      pollfd ready[] = {{.fd = held_.front().get(), .events = POLLIN},
                        {.fd = child_signals_.get(), .events = POLLIN},
                        {.fd = channel_.fd(), .events = POLLIN}};
      poll(ready, std::size(ready), -1);
      if (ready[0].revents != 0) break;
      if (ready[1].revents != 0) Reap();
      if (ready[2].revents != 0) channel_.Fill();
      if (channel_.state() != Channel::State::kOpen) break;
    }
    KillAll();
  }

 private:
  void Handle(const Frame& frame) {
    if (const auto launch = frame.As<LaunchMessage>()) {
      Launch(*launch, std::string(frame.body));
    } else if (const auto signal = frame.As<SignalMessage>(); signal && busy_) {
      if (signal->signal == SIGKILL) return KillAll();
      SignalAll(static_cast<int>(signal->signal));
      SignalAll(SIGCONT);  // A stopped process would not act on it.
    }
  }

  void Launch(const LaunchMessage& launch, std::string words) {
    std::vector<char*> arguments;
    for (size_t at = 0; at < words.size(); at = words.find('\0', at) + 1) {
      arguments.push_back(&words[at]);
    }
    arguments.push_back(nullptr);
    const std::vector<UniqueFd> descriptors = channel_.TakeDescriptors();
    ended_ = {};
    if (descriptors.size() != launch.descriptors) {
      ended_.start_errno = EMFILE;
    } else if (Spawn(arguments[0], &arguments[1], descriptors)) {
      busy_ = true;
      return;
    }
    channel_.Send(ToFrame(ended_));
  }

  // posix_spawn is no faster, and cannot ask for a signal at the parent's death.
  bool Spawn(const char* directory, char** arguments, const std::vector<UniqueFd>& descriptors) {
    // NOLINTBEGIN(bugprone-unsafe-functions): the child makes system calls only.
    const pid_t pid = vfork();
    if (pid == 0) BecomeProgram(directory, arguments, descriptors);
    // NOLINTEND(bugprone-unsafe-functions)
    if (pid < 0) ended_.start_errno = errno;
    program_ = std::max(pid, 0);
    return pid > 0;
  }

  // Runs in the supervisor's memory, which is how a failure gets back to it.
  [[noreturn]] void BecomeProgram(const char* directory, char** arguments,
                                  const std::vector<UniqueFd>& descriptors) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // The supervisor's own descriptors fill the low numbers, so none of these is overwritten.
    int number = STDIN_FILENO;
    dup2(no_input_.get(), number);
    for (const UniqueFd& descriptor : descriptors) dup2(descriptor.get(), ++number);
    if (chdir(directory) != 0) {
      ended_.directory_errno = errno;
    } else {
      sigset_t none;
      sigemptyset(&none);
      sigprocmask(SIG_SETMASK, &none, nullptr);
      execv(arguments[0], arguments);
      ended_.start_errno = errno;
    }
    _exit(EXIT_FAILURE);
  }

  void Reap() {
    signalfd_siginfo ignored;
    std::ignore = read(child_signals_.get(), &ignored, sizeof ignored);
    bool program_ended = false;
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
      if (pid != program_) continue;
      program_ = 0;
      program_ended = true;
      ended_.wait_status = status;
    }
    const bool children_left = pid == 0;
    if (program_ended || (busy_ && !children_left)) {
      ended_.descendants_left = busy_ = children_left;
      channel_.Send(ToFrame(ended_));
    }
  }

  // Each process gets the signal once. The group's number is safe to use until its leader is
  // reaped.
  void SignalAll(int signal) const {
    const std::vector<ProcessEntry> descendants = Descendants(getpid());
    if (program_ != 0) kill(-program_, signal);
    for (const ProcessEntry& process : descendants) {
      if (process.group != program_) kill(process.pid, signal);
    }
  }

  // One round may miss a process that was being forked. One that runs as another user, or is stuck
  // in the kernel, can only be waited for.
  void KillAll() {
    for (int wait_ms = 1; busy_; wait_ms = std::min(2 * wait_ms, kLongestWaitMs)) {
      SignalAll(SIGKILL);
      pollfd ready{.fd = child_signals_.get(), .events = POLLIN};
      poll(&ready, 1, wait_ms);
      Reap();
    }
  }

  Channel channel_{UniqueFd(STDIN_FILENO)};
  const UniqueFd child_signals_ = ChildSignals();
  const UniqueFd no_input_{open("/dev/null", O_RDONLY | O_CLOEXEC)};
  std::vector<UniqueFd> held_;  // The lifeline, then the lock.

  pid_t program_ = 0;  // Until it is reaped.
  bool busy_ = false;  // Until its descendants are too.
  EndedMessage ended_{};
};

}  // namespace
}  // namespace spool::server

int main(int argc, char** argv) {
  if (!spool::server::StartedByOwnDaemon(argc, argv)) return EXIT_FAILURE;
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  spool::server::Supervisor().Serve();
}
