#ifndef SPOOL_SERVER_PLUGINS_PLUGIN_LOADER_H_
#define SPOOL_SERVER_PLUGINS_PLUGIN_LOADER_H_

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/task_type.h"

namespace spool::server {

// Every string is valid UTF-8.
struct PluginInfo {
  struct Type {
    std::string name;
    std::string description;
  };

  std::string name;
  std::string version;
  std::string path;
  std::vector<Type> types;
};

struct LoadedPlugin {
  PluginInfo info;
  // The code of each of `info.types`.
  std::vector<std::unique_ptr<const TaskType>> types;
};

// Loads one file, runs its set-up and checks what it declares. An error says why it is no plugin.
absl::StatusOr<LoadedPlugin> LoadPlugin(const std::filesystem::path& path);

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PLUGIN_LOADER_H_
