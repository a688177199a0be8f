#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/text.h"
#include "spool/admin.h"

namespace spool::cli {
namespace {

std::string Describe(const v1::PluginChange& change) {
  const std::string& name = change.name();
  const std::string& version = change.version();
  const std::string& previous = change.previous_version();
  switch (change.kind()) {
    case v1::PLUGIN_CHANGE_KIND_REFUSED:
      return absl::StrCat("refused ", change.path(), ": ", change.reason(),
                          name.empty() ? "" : "; " + name + " " + version + " still serves");
    case v1::PLUGIN_CHANGE_KIND_REMOVED:
      return absl::StrCat("removed ", name, " ", previous);
    default:
      return absl::StrCat("loaded ", name, " ", version,
                          previous.empty() ? "" : " in place of " + previous);
  }
}

void List(Session& session) {
  const v1::ListPluginsResponse answer = Must(session.Admin().ListPlugins({}));
  Table table;
  if (!session.json) table.Add({"TYPE", "PLUGIN", "VERSION", "DESCRIPTION"});
  for (const v1::Plugin& plugin : answer.plugins()) {
    if (session.json) {
      Show(session, plugin);
      continue;
    }
    for (const v1::TaskType& type : plugin.types()) {
      table.Add({type.name(), plugin.name(), plugin.version(), type.description()});
    }
  }
  table.Flush();
  for (const v1::PluginChange& file : answer.refused()) Tell(Describe(file));
}

void Reload(Session& session) {
  const v1::ReloadPluginsResponse answer = Must(session.Admin().ReloadPlugins({}));
  if (answer.changes().empty()) Tell("no plugin has changed");
  bool any_refused = false;
  for (const v1::PluginChange& change : answer.changes()) {
    const bool refused = change.kind() == v1::PLUGIN_CHANGE_KIND_REFUSED;
    any_refused |= refused;
    if (session.json) Show(session, change);
    if (refused) Tell(Describe(change));
    if (!session.json && !refused) Print(Printable(Describe(change)) + '\n');
  }
  if (any_refused) throw Failure(Exit::kFailed, "");
}

// Only the daemon's own program can tell what the daemon would load.
void Check(const Session& session, const std::string& file, const std::string& config) {
  if (session.json) throw Failure(Exit::kUsage, "plugin check has no JSON; use its exit status");
  if (file.empty()) throw Failure(Exit::kUsage, "FILE is empty; name a plugin's .so file");
  const auto daemon = std::filesystem::read_symlink("/proc/self/exe").replace_filename("spoold");
  execl(daemon.c_str(), "spoold", "--check-plugin", std::filesystem::absolute(file).c_str(),
        config.empty() ? nullptr : "--config", config.c_str(), nullptr);
  throw Failure(Exit::kFailed, absl::StrCat("cannot run ", daemon.string(), ": ",
                                            std::strerror(errno), "; install it beside spool"));
}

void AddCheck(Command command) {
  const auto file = std::make_shared<std::string>();
  const auto config = std::make_shared<std::string>();
  command.Argument("FILE", "The plugin", [file](const std::string& text) { *file = text; })
      .Option("--config", "FILE", "The daemon's config file, for settings and other plugins",
              [config](const std::string& text) { *config = text; })
      .Run([file, config](Session& session) { Check(session, *file, *config); });
}

}  // namespace

void AddPluginCommands(Command& top) {
  Command plugin = top.Add("plugin", "Shows and changes what the daemon can run");
  plugin.Add("list", "Lists the task types, and the plugins that provide them").Run(List);
  plugin
      .Add("reload", "Makes the daemon load its plugin directories and their settings again",
           "Running tasks end on the old code. If a file is refused, its old version goes on\n"
           "serving and the exit status is 1.")
      .Run(Reload);
  AddCheck(plugin.Add("check", "Says whether a file would load, and why not",
                      "It needs no running daemon, and runs the plugin's set-up on this machine."));
}

}  // namespace spool::cli
