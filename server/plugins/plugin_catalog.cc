#include "server/plugins/plugin_catalog.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/plugins/plugin_text.h"
#include "server/status_macros.h"
#include "spdlog/spdlog.h"

namespace spool::server {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::vector<fs::path>> PluginFiles(const fs::path& directory) {
  std::vector<fs::path> files;
  try {
    for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
      if (entry.path().extension() == ".so") files.push_back(fs::absolute(entry.path()));
    }
  } catch (const fs::filesystem_error& error) {
    return absl::ErrnoToStatus(error.code().value(),
                               "cannot read the plugin directory " + directory.string());
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

absl::StatusOr<std::unique_ptr<PluginCatalog>> PluginCatalog::Load(
    const std::vector<fs::path>& directories) {
  auto catalog = std::make_unique<PluginCatalog>();
  for (const fs::path& directory : directories) {
    SPOOL_ASSIGN_OR_RETURN(const std::vector<fs::path> files, PluginFiles(directory));
    for (const fs::path& file : files) {
      if (const absl::Status status = catalog->Add(file); !status.ok()) {
        spdlog::error("skipped the plugin {}",
                      ToLogText(absl::StrCat(file.string(), ": ", status.message())));
      }
    }
  }
  return catalog;
}

absl::Status PluginCatalog::Add(const fs::path& file) {
  SPOOL_ASSIGN_OR_RETURN(LoadedPlugin plugin, LoadPlugin(file));

  const auto taken = [](const char* what, const std::string& name, const PluginInfo& owner) {
    return absl::AlreadyExistsError(absl::StrCat("the ", what, " '", name, "' is taken by ",
                                                 owner.path, "; rename or remove one of them"));
  };
  if (const auto other = plugins_.find(plugin.info.name); other != plugins_.end()) {
    return taken("plugin name", other->first, other->second);
  }
  for (const PluginInfo::Type& type : plugin.info.types) {
    if (const auto other = types_.find(type.name); other != types_.end()) {
      return taken("task type", type.name, *other->second.plugin);
    }
  }

  const PluginInfo& info = plugins_[plugin.info.name] = plugin.info;
  for (size_t i = 0; i < info.types.size(); ++i) {
    types_[info.types[i].name] = {.type = std::move(plugin.types[i]), .plugin = &info};
  }
  spdlog::info("loaded the plugin {}",
               ToLogText(absl::StrCat(info.name, " ", info.version, " from ", info.path)));
  return absl::OkStatus();
}

const TaskType* PluginCatalog::Find(std::string_view name) const {
  const auto found = types_.find(name);
  return found == types_.end() ? nullptr : found->second.type.get();
}

std::vector<std::string> PluginCatalog::Names() const {
  std::vector<std::string> names;
  names.reserve(types_.size());
  for (const auto& [name, entry] : types_) names.push_back(name);
  return names;
}

std::vector<PluginInfo> PluginCatalog::List() const {
  std::vector<PluginInfo> plugins;
  plugins.reserve(plugins_.size());
  for (const auto& [name, info] : plugins_) plugins.push_back(info);
  return plugins;
}

fs::path BundledPluginDirectory() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / SPOOL_BUNDLED_PLUGIN_DIR;
}

}  // namespace spool::server
