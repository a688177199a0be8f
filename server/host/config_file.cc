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
constexpr std::array kTables = {"plugins", "pools", "schedules"};
constexpr char kGivenTwice[] = "given twice, once with '-' and once with '_'";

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

// "spool.toml:4: pools.mail.rate", where `parent` is "pools.mail.".
std::string OriginOf(const std::filesystem::path& path, const std::string& parent,
                     const toml::key& key) {
  return absl::StrCat(path.string(), ":", key.source().begin.line, ": ",
                      absl::Utf8SafeCHexEscape(parent + std::string(key.str())));
}

// As it would be written on a command line. A fraction has no one spelling, so it needs quotes.
std::optional<std::string> TextOf(const toml::node& node) {
  if (node.is_string()) return node.as_string()->get();
  if (node.is_integer()) return absl::StrCat(node.as_integer()->get());
  if (node.is_boolean()) return node.value_or(false) ? "true" : "false";
  if (!node.is_array()) return std::nullopt;
  std::vector<std::string> items;
  for (const toml::node& item : *node.as_array()) {
    if (!item.is_string()) return std::nullopt;
    items.push_back(item.as_string()->get());
  }
  return absl::StrJoin(items, std::string(1, '\0'));
}

absl::Status ReadTable(const std::filesystem::path& path, const std::string& parent,
                       const toml::table& keys, ConfigTable& table) {
  for (const auto& [key, node] : keys) {
    const std::string origin = OriginOf(path, parent, key);
    const std::optional<std::string> text = TextOf(node);
    if (!text) {
      return absl::InvalidArgumentError(
          origin + (node.is_table() ? ": expected a value; write a name that has a dot in quotes"
                                    : ": expected text in quotes, a whole number, true or false"));
    }
    const std::string name = absl::StrReplaceAll(std::string(key.str()), {{"_", "-"}});
    if (!table.values.emplace(name, ConfigValue{*text, node.is_array(), origin}).second) {
      return absl::InvalidArgumentError(origin + ": " + kGivenTwice);
    }
  }
  return absl::OkStatus();
}

// The tables [KIND.NAME].
absl::StatusOr<ConfigTables> ReadTables(const std::filesystem::path& path, const toml::table& file,
                                        const std::string& kind) {
  ConfigTables tables;
  const toml::node* all = file.get(kind);
  if (all == nullptr) return tables;
  const std::string not_a_table = ": expected a table, as in [" + kind + ".NAME]";
  if (!all->is_table()) return Mistake(path, *all, kind + not_a_table);
  for (const auto& [key, node] : *all->as_table()) {
    const std::string name(key.str());
    ConfigTable& table = tables[name];
    table.origin = OriginOf(path, kind + ".", key);
    if (!node.is_table()) return absl::InvalidArgumentError(table.origin + not_a_table);
    SPOOL_RETURN_IF_ERROR(
        ReadTable(path, absl::StrCat(kind, ".", name, "."), *node.as_table(), table));
  }
  return tables;
}

absl::Status ApplyKeys(const std::filesystem::path& path, const toml::table& table,
                       const std::vector<Setting>& settings) {
  std::set<std::string> seen;
  for (const auto& [key, node] : table) {
    const std::string spelled(key.str());
    if (std::ranges::count(kTables, spelled) > 0) continue;
    const std::string origin = OriginOf(path, "", key);
    const auto mistake = [&](const std::string& what) {
      return absl::InvalidArgumentError(absl::StrCat(origin, ": ", what));
    };
    const std::string name = absl::StrReplaceAll(spelled, {{"_", "-"}});
    const auto setting = std::ranges::find(settings, name, &Setting::name);
    if (setting == settings.end()) {
      return mistake(absl::StrCat("unknown key; the keys are ", KeysOf(settings),
                                  ", and the tables are ", absl::StrJoin(kTables, ", ")));
    }
    if (!seen.insert(name).second) return mistake(kGivenTwice);
    const auto values = ValuesOf(node, *setting);
    if (!values) return mistake("expected " + Expected(*setting));
    SPOOL_RETURN_IF_ERROR(
        setting->Assign({.values = *values, .origin = origin, .base = path.parent_path()}));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Declarations> ReadDeclarations(const std::filesystem::path& path) {
  Declarations declared;
  if (path.empty()) return declared;
  SPOOL_ASSIGN_OR_RETURN(const toml::table file, ParseToml(path));
  // A misspelt table must not read as the removal of all that it declares.
  Options unused;
  SPOOL_RETURN_IF_ERROR(ApplyKeys(path, file, SettingsOf(unused)));
  SPOOL_ASSIGN_OR_RETURN(declared.pools, ReadTables(path, file, "pools"));
  SPOOL_ASSIGN_OR_RETURN(declared.schedules, ReadTables(path, file, "schedules"));
  if (const toml::node* plugins = file.get("plugins")) {
    SPOOL_ASSIGN_OR_RETURN(declared.plugins, ReadPluginTables(path, *plugins));
  }
  return declared;
}

absl::Status ApplyConfigFile(const std::filesystem::path& path,
                             const std::vector<Setting>& settings) {
  SPOOL_ASSIGN_OR_RETURN(const toml::table table, ParseToml(path));
  return ApplyKeys(path, table, settings);
}

}  // namespace spool::server
