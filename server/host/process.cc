#include "server/host/process.h"

#include <semaphore.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

namespace spool::server {

namespace {

sem_t stop_requests;  // A signal handler may post to it.

// A handler, unlike a blocked or an ignored signal, is not passed on to programs that tasks start.
void Handle(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

}  // namespace

void CatchSignals() {
  sem_init(&stop_requests, 0, 0);
  for (const int signal : {SIGTERM, SIGINT}) Handle(signal, [](int) { sem_post(&stop_requests); });
  for (const int signal : {SIGHUP, SIGPIPE, SIGXFSZ}) Handle(signal, [](int) {});
}

void AwaitStopRequest() {
  while (sem_wait(&stop_requests) != 0) {
    // Interrupted by some other signal.
  }
}

bool TakeStopRequest() { return sem_trywait(&stop_requests) == 0; }

void ExitWithin(std::chrono::seconds limit) {
  Handle(SIGALRM, [](int) { std::_Exit(EXIT_SUCCESS); });
  alarm(limit.count());
}

void RaiseDescriptorLimit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace spool::server
