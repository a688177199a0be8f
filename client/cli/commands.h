#ifndef SPOOL_CLIENT_CLI_COMMANDS_H_
#define SPOOL_CLIENT_CLI_COMMANDS_H_

#include <optional>
#include <string>

#include "client/cli/command.h"
#include "spool/client.h"

namespace spool::cli {

// `run` and `submit`.
void AddSubmitCommands(Command& top);
void AddMapCommand(Command& top);
void AddTaskCommands(Command& top);
void AddPoolCommands(Command& top);
void AddScheduleCommands(Command& top);
void AddPluginCommands(Command& top);
// `health` and `credentials`.
void AddDaemonCommands(Command& top);

// What the tasks of `run`, `submit` and `map` have in common.
struct TaskArguments {
  std::string pool;
  std::string type;
  std::string key;
  // A result is released only once it has been printed.
  client::TaskOptions options{.keep_result = true};

  void AddTo(Command& command);
};

// The INPUT argument: none, its own bytes, or `-` for stdin.
struct InputArgument {
  std::string text;

  void AddTo(Command& command);
  std::string Read() const;
};

}  // namespace spool::cli

#endif  // SPOOL_CLIENT_CLI_COMMANDS_H_
