// Loads a plugin in a child process first, where it can crash, exit or hang without harm.

#ifndef SPOOL_SERVER_PLUGINS_PLUGIN_TRIAL_H_
#define SPOOL_SERVER_PLUGINS_PLUGIN_TRIAL_H_

#include <chrono>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/plugins/plugin_loader.h"
#include "spool/duration.h"

namespace spool::server {

struct TrialOptions {
  // Its main must begin with ServeTrial. It should be the program that will load the plugin, whose
  // libraries the plugin may clash with. Empty for no trial.
  std::filesystem::path program;
  Duration timeout = std::chrono::seconds(30);
};

// The names, and only those, of the plugin and its types, or why `image` does not load. The child
// first links the `neighbours`, images that this process has or may soon have, since two may be
// fatal only together: each registers the same Protobuf message, say.
absl::StatusOr<PluginInfo> TryPlugin(const TrialOptions& options, int image,
                                     const std::vector<int>& neighbours);

// If the program's arguments (less its name) are TryPlugin's, does the child's part and exits.
void ServeTrial(std::span<const std::string> arguments);

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PLUGIN_TRIAL_H_
