#include "server/plugins/plugin_check.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/plugins/plugin_text.h"
#include "server/status_macros.h"

namespace spool::server {

absl::StatusOr<std::string> CheckPlugin(const PluginCatalog::Options& options) {
  SPOOL_ASSIGN_OR_RETURN(const auto catalog, PluginCatalog::Load(options));
  const std::string path = ToUtf8(options.candidate.native());
  for (const PluginChange& refusal : catalog->Refusals()) {
    if (refusal.path != path) continue;
    return absl::InvalidArgumentError(ToLogText(path + " would be refused: " + refusal.reason));
  }
  const std::vector<PluginInfo> plugins = catalog->List();
  const PluginInfo& plugin = *std::ranges::find(plugins, path, &PluginInfo::path);
  std::string text = absl::StrCat(plugin.name, " ", ToLogText(plugin.version), " would load\n");
  for (const PluginInfo::Type& type : plugin.types) {
    absl::StrAppend(&text, "  ", type.name, ": ", ToLogText(type.description), "\n");
  }
  if (options.candidate.extension() != ".so") text += "Its file's name must end in .so first.\n";
  return text;
}

}  // namespace spool::server
