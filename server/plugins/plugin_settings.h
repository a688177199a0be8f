#ifndef SPOOL_SERVER_PLUGINS_PLUGIN_SETTINGS_H_
#define SPOOL_SERVER_PLUGINS_PLUGIN_SETTINGS_H_

#include <map>
#include <string>

namespace spool::server {

// The config file's [plugins.NAME] tables: by plugin, then by key.
using PluginSettings = std::map<std::string, std::map<std::string, std::string>>;

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PLUGIN_SETTINGS_H_
