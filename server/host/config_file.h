// The TOML file that --config names.

#ifndef SPOOL_SERVER_HOST_CONFIG_FILE_H_
#define SPOOL_SERVER_HOST_CONFIG_FILE_H_

#include <filesystem>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/host/config_table.h"
#include "server/host/settings.h"
#include "server/plugins/plugin_settings.h"

namespace spool::server {

// Assigns the settings that the file has keys for. A key is a flag's name, with '-' or '_', and
// relative paths start from the file's directory. An error names the line and the key.
absl::Status ApplyConfigFile(const std::filesystem::path& path,
                             const std::vector<Setting>& settings);

// The file's tables. Unlike its other keys, they are read again at each reload.
struct Declarations {
  PluginSettings plugins;
  ConfigTables pools;
  ConfigTables schedules;
};

// An empty path declares nothing.
absl::StatusOr<Declarations> ReadDeclarations(const std::filesystem::path& path);

}  // namespace spool::server

#endif  // SPOOL_SERVER_HOST_CONFIG_FILE_H_
