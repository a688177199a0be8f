#include "server/host/config_file.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <sstream>
#include <string>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "server/host/files.h"
#include "server/status_macros.h"
#include "toml++/toml.h"

namespace spool::server {

namespace {

// The keys that ReadDeclarations reads.
constexpr std::array kTables = {"plugins"};

absl::Status Mistake(const std::filesystem::path& path, const toml::node& node,
                     const std::string& what) {
  return absl::InvalidArgumentError(
      absl::StrCat(path.string(), ":", node.source().begin.line, ": ", what));
}

absl::StatusOr<toml::table> ParseToml(const std::filesystem::path& path) {
  SPOOL_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path));
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    return absl::InvalidArgumentError(absl::StrCat(path.string(), ":", error.source().begin.line,
                                                   ": not valid TOML: ", error.what()));
  }
}

// Empty if the node is of a type that the setting does not take.
std::optional<std::vector<std::string>> ValuesOf(const toml::node& node, const Setting& setting) {
  if (setting.IsSwitch()) {
    if (!node.is_boolean()) return std::nullopt;
    return std::vector<std::string>{node.value_or(false) ? "true" : "false"};
  }
  if (node.is_string()) return std::vector{node.as_string()->get()};
  if (!node.is_array() || !setting.Repeats()) return std::nullopt;
  std::vector<std::string> values;
  for (const toml::node& item : *node.as_array()) {
    if (!item.is_string()) return std::nullopt;
    values.push_back(item.as_string()->get());
  }
  return values;
}

std::string Expected(const Setting& setting) {
  if (setting.IsSwitch()) return "true or false, without quotes";
  return absl::StrCat(setting.placeholder, " in quotes",
                      setting.Repeats() ? ", or a list of them" : "");
}

std::string KeysOf(const std::vector<Setting>& settings) {
  return absl::StrJoin(settings, ", ",
                       [](std::string* keys, const Setting& setting) { *keys += setting.name; });
}

absl::StatusOr<PluginSettings> ReadPluginTables(const std::filesystem::path& path,
                                                const toml::node& plugins) {
  const std::string not_a_table = "a plugin's settings go in a table: write [plugins.NAME]";
  if (!plugins.is_table()) return Mistake(path, plugins, not_a_table);
  PluginSettings settings;
  for (const auto& [name, table] : *plugins.as_table()) {
    if (!table.is_table()) return Mistake(path, table, not_a_table);
    for (const auto& [key, value] : *table.as_table()) {
      if (!value.is_value()) {
        return Mistake(path, value,
                       "a plugin's setting is a string, a number, true or false; if the plugin's "
                       "name has a dot in it, write [plugins.\"NAME\"]");
      }
      std::ostringstream text;
      if (value.is_string()) {
        text << value.as_string()->get();
      } else if (value.is_integer()) {
        text << value.as_integer()->get();  // In decimal, however it was written.
      } else {
        text << toml::node_view(value);
      }
      settings[std::string(name.str())][std::string(key.str())] = text.str();
    }
  }
  return settings;
}

}  // namespace

absl::StatusOr<Declarations> ReadDeclarations(const std::filesystem::path& path) {
  Declarations declared;
  if (path.empty()) return declared;
  SPOOL_ASSIGN_OR_RETURN(const toml::table file, ParseToml(path));
  if (const toml::node* plugins = file.get("plugins")) {
    SPOOL_ASSIGN_OR_RETURN(declared.plugins, ReadPluginTables(path, *plugins));
  }
  return declared;
}

absl::Status ApplyConfigFile(const std::filesystem::path& path,
                             const std::vector<Setting>& settings) {
  SPOOL_ASSIGN_OR_RETURN(const toml::table table, ParseToml(path));
  std::set<std::string> seen;
  for (const auto& [key, node] : table) {
    const std::string spelled(key.str());
    if (std::ranges::count(kTables, spelled) > 0) continue;
    const std::string origin = absl::StrCat(path.string(), ":", key.source().begin.line, ": ",
                                            absl::Utf8SafeCHexEscape(spelled));
    const auto mistake = [&](const std::string& what) {
      return absl::InvalidArgumentError(absl::StrCat(origin, ": ", what));
    };
    const std::string name = absl::StrReplaceAll(spelled, {{"_", "-"}});
    const auto setting = std::ranges::find(settings, name, &Setting::name);
    if (setting == settings.end()) return mistake("unknown key; the keys are " + KeysOf(settings));
    if (!seen.insert(name).second) return mistake("given twice, once with '-' and once with '_'");
    const auto values = ValuesOf(node, *setting);
    if (!values) return mistake("expected " + Expected(*setting));
    SPOOL_RETURN_IF_ERROR(
        setting->Assign({.values = *values, .origin = origin, .base = path.parent_path()}));
  }
  return absl::OkStatus();
}

}  // namespace spool::server
