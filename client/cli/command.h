#ifndef SPOOL_CLIENT_CLI_COMMAND_H_
#define SPOOL_CLIENT_CLI_COMMAND_H_

#include <functional>
#include <optional>
#include <string>

#include "spool/client.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace spool::cli {

// The global options, and the client that they describe.
struct Session {
  client::ConnectOptions connect;
  bool json = false;

  // Made at first use.
  client::Client& Client();
  const client::Admin& Admin() { return Client().admin(); }

 private:
  std::optional<client::Client> client_;
};

// One command or group of commands. It hides CLI11, which is slow to compile, from the files that
// define commands.
//
// Whatever a parser or a flag refers to must be kept alive by the action.
class Command {
 public:
  // Takes the text of an argument. It throws std::invalid_argument to say what was expected.
  using Parser = std::function<void(const std::string&)>;
  using Action = std::function<void(Session&)>;

  // A command below this one. Its help ends with `details`.
  Command Add(const std::string& name, const std::string& summary, const std::string& details = "");

  Command& Argument(const std::string& name, const std::string& help, Parser parser);
  Command& OptionalArgument(const std::string& name, const std::string& help, Parser parser);
  Command& Option(const std::string& name, const std::string& value, const std::string& help,
                  Parser parser);
  // `parser` is called for each time that the option is given.
  Command& RepeatedOption(const std::string& name, const std::string& value,
                          const std::string& help, Parser parser);
  // `names` may hold a negation, as in "--x,!--no-x".
  Command& Flag(const std::string& names, const std::string& help, std::function<void(bool)> set);
  Command& Flag(const std::string& names, const std::string& help, bool& flag);
  // The two options cannot be given together.
  Command& Exclusive(const std::string& one, const std::string& other);
  // The first option can be given only with the second.
  Command& Needs(const std::string& one, const std::string& other);
  // What the command does. It throws `Failure` to end with another exit status than 0.
  void Run(Action action);

  // Lets `define` add the commands, then runs the one that the arguments name.
  static void Main(int argc, char** argv, const std::function<void(Command&)>& define);

 private:
  struct Program;
  Command(CLI::App& app, Program& program) : app_(&app), program_(&program) {}

  CLI::App* app_;
  Program* program_;
};

}  // namespace spool::cli

#endif  // SPOOL_CLIENT_CLI_COMMAND_H_
