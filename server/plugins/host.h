// The host's side of <spool/plugin_abi.h>.

#ifndef SPOOL_SERVER_PLUGINS_HOST_H_
#define SPOOL_SERVER_PLUGINS_HOST_H_

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "server/engine/task_type.h"
#include "server/plugins/plugin_settings.h"
#include "server/plugins/plugin_text.h"
#include "spool/plugin_abi.h"

struct spool_setup {  // NOLINT(readability-identifier-naming)
  const spool::server::PluginSettings& settings;
  std::set<std::pair<std::string, std::string>> asked;  // Plugins and keys.
  std::optional<std::string> failure;
};

namespace spool::server {

// The functions that every plugin is given.
const spool_host& HostTable();

inline std::string_view View(spool_bytes bytes) { return {bytes.data, bytes.size}; }
inline std::string ToText(spool_bytes bytes) { return ToUtf8(View(bytes)); }

// A task type that a plugin provides.
class PluginTaskType final : public TaskType {
 public:
  explicit PluginTaskType(const spool_task_type& table)
      : name_(ToText(table.name)), run_(table.run), state_(table.state) {}

  const std::string& name() const { return name_; }

  Verdict Run(const Invocation& invocation, std::string& output) const noexcept override;

 private:
  std::string name_;
  decltype(spool_task_type::run) run_;
  void* state_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_HOST_H_
