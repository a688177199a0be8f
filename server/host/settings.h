// The one list of the daemon's settings, which flags, variables and the config file all follow.

#ifndef SPOOL_SERVER_HOST_SETTINGS_H_
#define SPOOL_SERVER_HOST_SETTINGS_H_

#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "server/host/options.h"

namespace spool::server {

// The values that one source gives for one setting.
struct Given {
  std::vector<std::string> values;
  std::string origin;          // For messages: "--listen", "spool.toml:3: listen".
  std::filesystem::path base;  // What relative paths start from, if not the working directory.
};

struct Setting {
  bool IsSwitch() const { return std::holds_alternative<bool*>(field); }
  bool Repeats() const { return separator != '\0'; }

  // Replaces what the field held, lists too. An empty value turns a path or an address off.
  absl::Status Assign(const Given& given) const;

  std::string name;  // The flag, without its dashes.
  std::variant<bool*, Duration*, spdlog::level::level_enum*, std::optional<Address>*,
               std::filesystem::path*, std::vector<std::filesystem::path>*,
               std::vector<std::string>*>
      field;
  std::string placeholder;
  std::string help;
  char separator = '\0';  // Between the items of a list in an environment variable.
};

// The settings point into `options`.
std::vector<Setting> SettingsOf(Options& options);

}  // namespace spool::server

#endif  // SPOOL_SERVER_HOST_SETTINGS_H_
