#include "client/cli/interrupt.h"

#include <pthread.h>

#include <chrono>
#include <string>

#include "client/cli/output.h"

namespace spool::cli {
namespace {

// Wakes the watcher. It is ignored by default, so it is harmless once the watcher has moved on.
constexpr int kFinished = SIGURG;

}  // namespace

void CancelOutstanding(client::Client& client) {
  constexpr std::chrono::seconds kPatience{5};
  const absl::Status status = client.CancelAll(kPatience);
  if (!status.ok())
    Tell("some tasks may not have been cancelled: " + std::string(status.message()));
}

CancelOnInterrupt::CancelOnInterrupt(Session& session) {
  sigemptyset(&signals_);
  sigaddset(&signals_, SIGINT);
  sigaddset(&signals_, SIGTERM);
  sigaddset(&signals_, kFinished);
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
  watcher_ = std::thread([this, &client = session.Client()] { Watch(client); });
}

CancelOnInterrupt::~CancelOnInterrupt() {
  pthread_kill(watcher_.native_handle(), kFinished);
  watcher_.join();
  pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
}

void CancelOnInterrupt::Watch(client::Client& client) {
  int received = 0;
  sigwait(&signals_, &received);
  if (received == kFinished) return;
  interrupted_ = true;
  std::signal(received, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
  CancelOutstanding(client);
  std::raise(received);
}

}  // namespace spool::cli
