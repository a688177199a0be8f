#ifndef SPOOL_CLIENT_CLI_INTERRUPT_H_
#define SPOOL_CLIENT_CLI_INTERRUPT_H_

#include <atomic>
#include <csignal>
#include <thread>

#include "client/cli/command.h"

namespace spool::cli {

// Cancels all that `client` has outstanding, and tells the user if some of it may still run.
void CancelOutstanding(client::Client& client);

// While this lives, Ctrl-C or SIGTERM cancels the session's outstanding tasks and then ends the
// process by that signal. A second one ends it at once.
//
// Make it before any thread or client, since threads inherit the signals that it blocks.
class CancelOnInterrupt {
 public:
  explicit CancelOnInterrupt(Session& session);
  // After an interruption, does not return.
  ~CancelOnInterrupt();

  // Futures are about to complete as cancelled, which is not worth reporting.
  bool interrupted() const { return interrupted_; }

 private:
  void Watch(client::Client& client);

  sigset_t signals_{};
  std::atomic<bool> interrupted_ = false;
  std::thread watcher_;
};

}  // namespace spool::cli

#endif  // SPOOL_CLIENT_CLI_INTERRUPT_H_
