#include "server/plugins/plugin_versions.h"

#include <xxhash.h>

#include <string>
#include <system_error>
#include <utility>
#include <vector>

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

absl::StatusOr<PluginVersion*> PluginVersions::Examine(const std::filesystem::path& path,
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

  std::error_code ignored;
  const std::tuple file(digest, std::filesystem::last_write_time(path, ignored), settings);
  if (hangs_.contains(path) && hangs_.at(path).of == file) return hangs_.at(path).refusal;

  SPOOL_ASSIGN_OR_RETURN(UniqueFd image,
                         WriteImage({.code = std::move(code), .path = path, .settings = settings}));
  std::vector<int> neighbours;
  for (const PluginVersion& known : versions_) neighbours.push_back(known.image.fd.get());
  absl::StatusOr<PluginInfo> names = PluginInfo();
  if (!trial.program.empty()) names = TryPlugin(trial, image.get(), neighbours);
  if (absl::IsDeadlineExceeded(names.status())) hangs_[path] = {file, names.status()};
  SPOOL_RETURN_IF_ERROR(names.status());

  PluginVersion& version = versions_.emplace_back();
  version.path = path;
  version.digest = digest;
  version.plugin.info = *std::move(names);
  version.image.fd = std::move(image);
  if (trial.program.empty()) SPOOL_RETURN_IF_ERROR(Load(version, settings));
  return &version;
}

absl::Status PluginVersions::Load(PluginVersion& version, const PluginSettings& settings) {
  SPOOL_ASSIGN_OR_RETURN(version.plugin, LoadPlugin(version.image.fd.get()));
  const LoadedPlugin& plugin = version.plugin;
  version.settings = TableOf(plugin, settings);
  for (const std::string& key : plugin.unused_settings) {
    spdlog::warn("the plugin {} has no use for its setting '{}'", plugin.info.name, ToLogText(key));
  }
  return absl::OkStatus();
}

void PluginVersions::ForgetUnloaded() {
  versions_.remove_if([](const PluginVersion& version) { return !version.loaded(); });
}

}  // namespace spool::server
