#include "server/host/process.h"

#include <semaphore.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

namespace spool::server {

namespace {

// A signal handler may post to these.
sem_t requests;  // Of either kind.
sem_t stop_requests;

// A handler, unlike a blocked or an ignored signal, is not passed on to programs that tasks start.
void Handle(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

}  // namespace

void CatchSignals() {
  sem_init(&requests, 0, 0);
  sem_init(&stop_requests, 0, 0);
  for (const int signal : {SIGTERM, SIGINT}) {
    Handle(signal, [](int) {
      sem_post(&stop_requests);
      sem_post(&requests);
    });
  }
  Handle(SIGHUP, [](int) { sem_post(&requests); });
  for (const int signal : {SIGPIPE, SIGXFSZ}) Handle(signal, [](int) {});
}

void AwaitStopRequest(const std::function<void()>& reload) {
  while (true) {
    if (sem_wait(&requests) != 0) continue;  // Interrupted by a signal.
    if (TakeStopRequest()) return;
    reload();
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
