#ifndef SPOOL_SERVER_PLUGINS_PLUGIN_CATALOG_H_
#define SPOOL_SERVER_PLUGINS_PLUGIN_CATALOG_H_

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/engine/task_type.h"
#include "server/plugins/plugin_loader.h"

namespace spool::server {

// The task types of the plugins in some directories. It does not change once it is loaded, so any
// thread may use it.
class PluginCatalog : public TaskCatalog {
 public:
  // Loads every *.so in each directory, in order and then by file name. A directory that cannot be
  // read is an error. A file that is no plugin, or that takes the name of an earlier plugin or task
  // type, is logged with the reason and skipped whole.
  static absl::StatusOr<std::unique_ptr<PluginCatalog>> Load(
      const std::vector<std::filesystem::path>& directories);

  const TaskType* Find(std::string_view name) const override;
  std::vector<std::string> Names() const override;

  // In order of name.
  std::vector<PluginInfo> List() const;

 private:
  struct Entry {
    std::unique_ptr<const TaskType> type;
    const PluginInfo* plugin;
  };

  absl::Status Add(const std::filesystem::path& file);

  std::map<std::string, PluginInfo> plugins_;
  std::map<std::string, Entry, std::less<>> types_;
};

// Where the plugins that come with Spool are, relative to the running binary.
std::filesystem::path BundledPluginDirectory();

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PLUGIN_CATALOG_H_
