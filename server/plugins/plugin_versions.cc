#include "server/plugins/plugin_versions.h"

#include <xxhash.h>

#include <string>
#include <utility>

#include "server/plugins/image_file.h"
#include "server/plugins/plugin_text.h"
#include "server/status_macros.h"
#include "spdlog/spdlog.h"

namespace spool::server {
namespace {

PluginSettings::mapped_type TableOf(const LoadedPlugin& plugin, const PluginSettings& settings) {
  const auto table = settings.find(plugin.info.name);
  return table == settings.end() ? PluginSettings::mapped_type() : table->second;
}

}  // namespace

absl::StatusOr<PluginVersion*> PluginVersions::Load(const std::filesystem::path& path,
                                                    const PluginSettings& settings,
                                                    const TrialOptions& trial) {
  SPOOL_ASSIGN_OR_RETURN(std::string code, ReadPluginFile(path));
  const XXH128_hash_t hash = XXH3_128bits(code.data(), code.size());
  const std::array<uint64_t, 2> digest = {hash.low64, hash.high64};
  for (PluginVersion& known : versions_) {
    if (known.digest == digest && known.path == path &&
        known.settings == TableOf(known.plugin, settings)) {
      return &known;
    }
  }

  SPOOL_ASSIGN_OR_RETURN(UniqueFd image,
                         WriteImage({.code = std::move(code), .path = path, .settings = settings}));
  SPOOL_RETURN_IF_ERROR(TryPlugin(trial, image.get(), images_));
  SPOOL_ASSIGN_OR_RETURN(LoadedPlugin plugin, LoadPlugin(image.get()));
  for (const std::string& key : plugin.unused_settings) {
    spdlog::warn("the plugin {} has no use for its setting '{}'", plugin.info.name, ToLogText(key));
  }

  images_.push_back(image.get());
  PluginVersion& version = versions_.emplace_back();
  version.path = path;
  version.digest = digest;
  version.settings = TableOf(plugin, settings);
  version.plugin = std::move(plugin);
  version.image.fd = std::move(image);
  return &version;
}

}  // namespace spool::server
