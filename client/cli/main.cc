#include <grpc/support/log.h>

#include <csignal>
#include <cstdlib>
#include <exception>
#include <iostream>

#include "absl/synchronization/mutex.h"
#include "client/cli/command.h"
#include "client/cli/commands.h"
#include "client/cli/failure.h"

namespace spool::cli {
namespace {

constexpr char kHowToStart[] =
    "Start a daemon with `spoold`, or name a running one: set SPOOL_DATA_DIR to its data "
    "directory,\n"
    "or SPOOL_ADDR to its HOST:PORT and SPOOL_CREDENTIALS to what `spool credentials` prints "
    "there.\n";

void DefineCommands(Command& top) {
  AddSubmitCommands(top);
  AddMapCommand(top);
  AddTaskCommands(top);
  AddPoolCommands(top);
  AddScheduleCommands(top);
  AddPluginCommands(top);
  AddDaemonCommands(top);
}

Exit Report(const Failure& failure) {
  if (*failure.what() != '\0') std::cerr << "spool: " << failure.what() << '\n';
  if (failure.exit() == Exit::kUnreachable) std::cerr << kHowToStart;
  return failure.exit();
}

Exit Run(int argc, char** argv) {
  try {
    Command::Main(argc, argv, DefineCommands);
    return Exit::kDone;
  } catch (const Failure& failure) {
    return Report(failure);
  } catch (const std::exception& error) {
    return Report(Failure(Exit::kFailed, error.what()));
  }
}

}  // namespace
}  // namespace spool::cli

int main(int argc, char** argv) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  // Whatever gRPC would log also comes back as a status.
  if (std::getenv("GRPC_VERBOSITY") == nullptr) gpr_set_log_function([](gpr_log_func_args*) {});
  // A closed stdout must leave time to cancel the tasks that nobody will read.
  std::signal(SIGPIPE, SIG_IGN);
  return static_cast<int>(spool::cli::Run(argc, argv));
}
