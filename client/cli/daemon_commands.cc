#include <chrono>
#include <memory>

#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/values.h"
#include "spool/admin.h"

namespace spool::cli {
namespace {

void AddHealth(Command command) {
  const auto timeout = std::make_shared<std::chrono::nanoseconds>(std::chrono::seconds(3));
  command.Option("--timeout", "DURATION", "How long to wait for the answer (default: 3s)",
                 [timeout](const std::string& text) { *timeout = ParseDuration(text); });
  command.Run([timeout](Session& session) {
    const bool serving = Must(session.Admin().CheckHealth(*timeout));
    const std::string status = serving ? "SERVING" : "NOT_SERVING";
    Print((session.json ? R"({"status":")" + status + R"("})" : status) + '\n');
    if (!serving) throw Failure(Exit::kFailed, "");
  });
}

}  // namespace

void AddDaemonCommands(Command& top) {
  AddHealth(top.Add("health", "Checks that the daemon is serving",
                    "The exit status is 0 if it is, 1 if it is not, and 3 if it does not answer."));
  top.Add("credentials", "Prints the secret line that lets a remote client in",
          R"(Run it on the daemon's machine. It holds the token and the CA.

Example:
  export SPOOL_ADDR=worker:7070 SPOOL_CREDENTIALS=$(ssh worker spool credentials)
  spool pool list)")
      .Run([](Session& session) { Print(Must(client::LocalCredentials(session.connect)) + '\n'); });
}

}  // namespace spool::cli
