#include "client/cli/command.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <map>
#include <memory>
#include <stdexcept>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "client/cli/failure.h"

namespace spool::cli {
namespace {

constexpr char kOverview[] = R"(Examples:
  spool run default sha256 hello
  find . -type f | spool map default sha256 --files
  spool pool create images --core 4 --queue 1000 --on-full block

On the daemon's machine no option is needed. From elsewhere, set SPOOL_ADDR to HOST:PORT and
SPOOL_CREDENTIALS to what `spool credentials` prints there. The options above may also follow
the command. Durations are written 250ms, 1.5s, 2h; sizes 64MiB; times 2030-01-31T09:00:00Z.

Exit status: 0 done; 1 refused, timed out, or the task did not succeed; 2 wrong usage;
3 the daemon was not reached.
)";

CLI::Option* AddValue(CLI::App& app, const std::string& name, const std::string& help,
                      Command::Parser parser) {
  const auto parse = [name, parser = std::move(parser)](const CLI::results_t& values) {
    for (const std::string& value : values) {
      try {
        parser(value);
      } catch (const std::invalid_argument& expected) {
        throw CLI::ValidationError(name, "'" + value + "' is not " + expected.what());
      }
    }
    return true;
  };
  return app.add_option(name, parse, help)->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

// The innermost command that was given, and its full name.
std::pair<const CLI::App*, std::string> Innermost(const CLI::App& top) {
  const CLI::App* app = &top;
  std::string name = app->get_name();
  while (!app->get_subcommands().empty()) {
    app = app->get_subcommands().front();
    name += " " + app->get_name();
  }
  return {app, name};
}

std::string CommandsBelow(const CLI::App& app) {
  std::string names;
  for (const CLI::App* command : app.get_subcommands({})) {
    names += (names.empty() ? "" : ", ") + command->get_name();
  }
  return names;
}

// The arguments, last first as CLI11 takes them. In `command -- PROGRAM ARG...` the words after the
// dashes become one, with NULs between them, which is that task type's input.
std::vector<std::string> ToParse(int argc, char** argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  const auto dashes = std::ranges::find(words, "--");
  if (std::find(words.begin(), dashes, "command") != dashes && words.end() - dashes > 2) {
    dashes[1] = absl::StrJoin(dashes + 1, words.end(), {"\0", 1});
    words.erase(dashes + 2, words.end());
  }
  return {words.rbegin(), words.rend()};
}

}  // namespace

client::Client& Session::Client() {
  if (!client_) {
    absl::StatusOr<client::Client> client = client::Client::Connect(connect);
    if (!client.ok()) throw Failure(Exit::kUsage, std::string(client.status().message()));
    client_ = *std::move(client);
  }
  return *client_;
}

struct Command::Program {
  std::map<const CLI::App*, Action> actions;
};

Command Command::Add(const std::string& name, const std::string& summary,
                     const std::string& details) {
  return {*app_->add_subcommand(name, summary)->footer(details.empty() ? "" : details + '\n'),
          *program_};
}

Command& Command::Argument(const std::string& name, const std::string& help, Parser parser) {
  AddValue(*app_, name, help, std::move(parser))->required();
  return *this;
}

Command& Command::OptionalArgument(const std::string& name, const std::string& help,
                                   Parser parser) {
  AddValue(*app_, name, help, std::move(parser));
  return *this;
}

Command& Command::Option(const std::string& name, const std::string& value, const std::string& help,
                         Parser parser) {
  AddValue(*app_, name, help, std::move(parser))->type_name(value);
  return *this;
}

Command& Command::RepeatedOption(const std::string& name, const std::string& value,
                                 const std::string& help, Parser parser) {
  AddValue(*app_, name, help + "; repeats", std::move(parser))->type_name(value)->take_all();
  return *this;
}

Command& Command::Flag(const std::string& names, const std::string& help,
                       std::function<void(bool)> set) {
  app_->add_flag_function(names, [set = std::move(set)](int64_t count) { set(count > 0); }, help);
  return *this;
}

Command& Command::Flag(const std::string& names, const std::string& help, bool& flag) {
  return Flag(names, help, [&flag](bool on) { flag = on; });
}

Command& Command::Exclusive(const std::string& one, const std::string& other) {
  app_->get_option(one)->excludes(app_->get_option(other));
  return *this;
}

Command& Command::Needs(const std::string& one, const std::string& other) {
  app_->get_option(one)->needs(app_->get_option(other));
  return *this;
}

void Command::Run(Action action) { program_->actions[app_] = std::move(action); }

void Command::Main(int argc, char** argv, const std::function<void(Command&)>& define) {
  CLI::App app("Runs tasks on a Spool daemon, and manages its pools.", "spool");
  app.set_version_flag("--version", "spool " SPOOL_VERSION);
  app.footer(kOverview)->fallthrough()->require_subcommand(0, 1)->group("Commands");
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.get_formatter()->label("REQUIRED", "");
  app.get_formatter()->column_width(28);

  Session session;
  Program program;
  const auto into = [](std::string& setting) {
    return [&setting](const std::string& text) { setting = text; };
  };
  Command top(app, program);
  top.Option("--addr", "ADDRESS", "unix:PATH or HOST:PORT (or SPOOL_ADDR)",
             into(session.connect.address))
      .Option("--token-file", "FILE", "The token, for TCP (or SPOOL_TOKEN)",
              into(session.connect.token_file))
      .Option("--ca", "FILE", "The authority behind the daemon's certificate (or SPOOL_CA)",
              into(session.connect.ca_file))
      .Flag("--plaintext", "TCP without TLS", session.connect.plaintext)
      .Flag("--json", "Prints JSON, one resource a line", session.json);
  define(top);

  std::string mistake;
  try {
    app.parse(ToParse(argc, argv));
  } catch (const CLI::Success& help) {
    app.exit(help);
    return;
  } catch (const CLI::ParseError& error) {
    mistake = error.what();
  }
  const auto [command, name] = Innermost(app);
  const auto action = program.actions.find(command);
  if (action == program.actions.end()) {
    mistake += (mistake.empty() ? "give one of " : "; give one of ") + CommandsBelow(*command);
  }
  if (!mistake.empty()) throw Failure(Exit::kUsage, mistake + " (see `" + name + " --help`)");
  action->second(session);
}

}  // namespace spool::cli
