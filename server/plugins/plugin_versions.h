#ifndef SPOOL_SERVER_PLUGINS_PLUGIN_VERSIONS_H_
#define SPOOL_SERVER_PLUGINS_PLUGIN_VERSIONS_H_

#include <array>
#include <cstdint>
#include <filesystem>
#include <list>
#include <map>
#include <tuple>

#include "absl/status/statusor.h"
#include "server/plugins/isolated_runner.h"
#include "server/plugins/plugin_loader.h"
#include "server/plugins/plugin_settings.h"
#include "server/plugins/plugin_trial.h"

namespace spool::server {

// What one file held at one time, loaded with the settings of that time.
struct PluginVersion {
  // Until then `plugin` has only the names that its trial found.
  bool loaded() const { return !plugin.types.empty(); }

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
  // The version that the file holds now, or why it holds none. A new one has passed its trial, but
  // none of its code has run in this process; where there is no trial, it is loaded.
  absl::StatusOr<PluginVersion*> Examine(const std::filesystem::path& path,
                                         const PluginSettings& settings, const TrialOptions& trial);

  // Runs its set-up in this process.
  static absl::Status Load(PluginVersion& version, const PluginSettings& settings);

  void ForgetUnloaded();

 private:
  // A trial that took too long, and would hold up every reload until its file or the settings
  // change.
  struct Hang {
    std::tuple<std::array<uint64_t, 2>, std::filesystem::file_time_type, PluginSettings> of;
    absl::Status refusal;
  };

  std::list<PluginVersion> versions_;
  std::map<std::filesystem::path, Hang> hangs_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PLUGIN_VERSIONS_H_
