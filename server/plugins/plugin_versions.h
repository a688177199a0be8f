#ifndef SPOOL_SERVER_PLUGINS_PLUGIN_VERSIONS_H_
#define SPOOL_SERVER_PLUGINS_PLUGIN_VERSIONS_H_

#include <array>
#include <cstdint>
#include <deque>
#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"
#include "server/plugins/isolated_runner.h"
#include "server/plugins/plugin_loader.h"
#include "server/plugins/plugin_settings.h"
#include "server/plugins/plugin_trial.h"

namespace spool::server {

// What one file held at one time, loaded with the settings of that time.
struct PluginVersion {
  std::filesystem::path path;
  std::array<uint64_t, 2> digest;
  PluginSettings::mapped_type settings;  // Its own table.
  LoadedPlugin plugin;
  PluginImage image;
};

// Every version of every plugin that has been loaded. None is ever unloaded, so each is loaded only
// once: a file that has not changed, or is rolled back, gives the version that it gave before.
//
// One thread at a time may use it. Versions never move.
class PluginVersions {
 public:
  // The version that the file holds now, or why it holds none.
  absl::StatusOr<PluginVersion*> Load(const std::filesystem::path& path,
                                      const PluginSettings& settings, const TrialOptions& trial);

 private:
  std::deque<PluginVersion> versions_;
  std::vector<int> images_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PLUGIN_VERSIONS_H_
