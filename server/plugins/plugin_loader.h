#ifndef SPOOL_SERVER_PLUGINS_PLUGIN_LOADER_H_
#define SPOOL_SERVER_PLUGINS_PLUGIN_LOADER_H_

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
  // The keys of its settings that its set-up did not ask for.
  std::vector<std::string> unused_settings;
};

// Loads an image (see image_file.h), runs its set-up and checks what it declares. An error says why
// it is no plugin, and is kAborted if its set-up said so. A process loads an image at most once,
// and may then close the descriptor.
absl::StatusOr<LoadedPlugin> LoadPlugin(int image);

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PLUGIN_LOADER_H_
