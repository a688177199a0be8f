#include "server/host/init.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>

namespace spool::server {
namespace {

constexpr int kKilledBySignal = 128;  // Plus the signal, as a shell reports it.

[[noreturn]] void ServeAsInit(pid_t daemon, const sigset_t& signals) {
  while (true) {
    const int signal = sigwaitinfo(&signals, nullptr);
    if (signal > 0 && signal != SIGCHLD) kill(daemon, signal);
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
      if (pid != daemon) continue;
      std::_Exit(WIFEXITED(status) ? WEXITSTATUS(status) : kKilledBySignal + WTERMSIG(status));
    }
  }
}

}  // namespace

void LeaveInitBehind() {
  std::signal(SIGCHLD, SIG_DFL);  // Ignored, as it can be inherited, it discards exit statuses.
  if (getpid() != 1) return;
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM}) sigaddset(&signals, signal);
  sigset_t inherited;
  sigprocmask(SIG_BLOCK, &signals, &inherited);
  const pid_t daemon = fork();
  if (daemon < 0) {
    std::perror("spoold: cannot fork");
    std::_Exit(EXIT_FAILURE);
  }
  if (daemon > 0) ServeAsInit(daemon, signals);
  setsid();  // Or a Ctrl-C would arrive twice, and cut the drain short.
  sigprocmask(SIG_SETMASK, &inherited, nullptr);
}

}  // namespace spool::server
