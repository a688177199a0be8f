#include "server/plugins/plugin_loader.h"

#include <dlfcn.h>

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "server/engine/limits.h"
#include "server/plugins/host.h"
#include "server/plugins/plugin_text.h"
#include "server/plugins/shared_object.h"
#include "server/status_macros.h"

namespace spool::server {
namespace {

template <typename... Parts>
absl::Status Refuse(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

absl::Status CheckName(const char* what, const std::string& name) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  if (!name.empty() && name.size() <= kMaxNameBytes && absl::ascii_isalnum(name[0]) &&
      std::ranges::all_of(name, allowed)) {
    return absl::OkStatus();
  }
  return Refuse("'", name, "' is no name for a ", what, "; use up to ", kMaxNameBytes,
                " letters, digits, '-', '_' and '.', starting with a letter or a digit");
}

absl::Status AddType(const spool_task_type* table, LoadedPlugin& plugin) {
  if (table == nullptr || table->size < sizeof(spool_task_type) || table->run == nullptr) {
    return Refuse("a task type is incomplete; set its size and its run function");
  }
  PluginInfo::Type type = {.name = ToText(table->name), .description = ToText(table->description)};
  SPOOL_RETURN_IF_ERROR(CheckName("task type", type.name));
  if (std::ranges::count(plugin.info.types, type.name, &PluginInfo::Type::name) > 0) {
    return Refuse("it declares the task type '", type.name, "' twice");
  }
  plugin.info.types.push_back(std::move(type));
  plugin.types.push_back(std::make_unique<PluginTaskType>(*table));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<LoadedPlugin> LoadPlugin(int image) {
  SPOOL_ASSIGN_OR_RETURN(ImageContents contents, ReadImage(image));
  SPOOL_ASSIGN_OR_RETURN(void* const handle, OpenImage(image, contents));
  const auto entry = reinterpret_cast<decltype(&spool_plugin_v1)>(dlsym(handle, "spool_plugin_v1"));
  if (entry == nullptr) {
    return Refuse("it does not export spool_plugin_v1; define a plugin with SPOOL_PLUGIN");
  }

  spool_setup setup{.settings = contents.settings};
  const spool_plugin* table = entry(&HostTable(), &setup);
  if (setup.failure || table == nullptr) {
    return absl::AbortedError("its set-up failed: " +
                              setup.failure.value_or("no reason was given"));
  }
  if (table->size < sizeof(spool_plugin)) {
    return Refuse("its table is incomplete; set its size to sizeof(spool_plugin)");
  }
  if (table->types == nullptr || table->type_count == 0) return Refuse("it declares no task type");

  LoadedPlugin plugin = {.info = {.name = ToText(table->name),
                                  .version = ToText(table->version),
                                  .path = ToUtf8(contents.path.native())}};
  SPOOL_RETURN_IF_ERROR(CheckName("plugin", plugin.info.name));
  if (plugin.info.version.empty() || plugin.info.version.size() > kMaxNameBytes) {
    return Refuse("give it a version of 1 to ", kMaxNameBytes, " bytes");
  }
  for (const spool_task_type* type : std::span(table->types, table->type_count)) {
    SPOOL_RETURN_IF_ERROR(AddType(type, plugin));
  }
  // A reload looks for changes in the plugin's own table only.
  for (const auto& [name, key] : setup.asked) {
    if (name == plugin.info.name) continue;
    return Refuse("it asks for the settings of '", ToUtf8(name), "', which is not its name");
  }
  for (const auto& [key, value] : contents.settings[plugin.info.name]) {
    if (!setup.asked.contains({plugin.info.name, key})) plugin.unused_settings.push_back(key);
  }
  return plugin;
}

}  // namespace spool::server
