#ifndef SPOOL_SERVER_PLUGINS_PLUGIN_CHECK_H_
#define SPOOL_SERVER_PLUGINS_PLUGIN_CHECK_H_

#include <string>

#include "absl/status/statusor.h"
#include "server/plugins/plugin_catalog.h"

namespace spool::server {

// For a terminal: lines that describe `options.candidate`, or why a catalog would refuse it.
absl::StatusOr<std::string> CheckPlugin(const PluginCatalog::Options& options);

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PLUGIN_CHECK_H_
