#include <memory>
#include <utility>

#include "server/rpc/calls.h"
#include "server/rpc/services.h"
#include "server/status_macros.h"
#include "spool/v1/plugin.grpc.pb.h"

namespace spool::server {
namespace {

void Fill(const PluginInfo& plugin, v1::Plugin& out) {
  out.set_name(plugin.name);
  out.set_version(plugin.version);
  out.set_path(plugin.path);
  for (const PluginInfo::Type& type : plugin.types) {
    v1::TaskType& type_out = *out.add_types();
    type_out.set_name(type.name);
    type_out.set_description(type.description);
  }
}

void Fill(const PluginChange& change, v1::PluginChange& out) {
  using Kind = PluginChange::Kind;
  out.set_kind(change.kind == Kind::kLoaded    ? v1::PLUGIN_CHANGE_KIND_LOADED
               : change.kind == Kind::kRemoved ? v1::PLUGIN_CHANGE_KIND_REMOVED
                                               : v1::PLUGIN_CHANGE_KIND_REFUSED);
  out.set_path(change.path);
  out.set_reason(change.reason);
  if (change.previous != nullptr) {
    out.set_name(change.previous->name);
    out.set_previous_version(change.previous->version);
  }
  if (change.plugin != nullptr) {
    out.set_name(change.plugin->name);
    out.set_version(change.plugin->version);
  }
}

class PluginService final : public v1::PluginService::CallbackService {
 public:
  PluginService(const PluginCatalog& plugins, PluginReloader reload)
      : plugins_(plugins), reload_(std::move(reload)) {}

  UnaryReactor* ListPlugins(CallContext* context, const v1::ListPluginsRequest* /*request*/,
                            v1::ListPluginsResponse* response) override {
    return AnswerNow(context, [&] {
      for (const PluginInfo& plugin : plugins_.List()) Fill(plugin, *response->add_plugins());
      for (const PluginChange& file : plugins_.Refusals()) Fill(file, *response->add_refused());
      return absl::OkStatus();
    });
  }

  UnaryReactor* ReloadPlugins(CallContext* context, const v1::ReloadPluginsRequest* /*request*/,
                              v1::ReloadPluginsResponse* response) override {
    return AnswerOn(thread_, context, [this, response] {
      SPOOL_ASSIGN_OR_RETURN(const std::vector<PluginChange> changes, reload_());
      for (const PluginChange& change : changes) Fill(change, *response->add_changes());
      return absl::OkStatus();
    });
  }

 private:
  const PluginCatalog& plugins_;
  const PluginReloader reload_;
  // A set-up may take long, and must hold up no other call.
  ThreadPoolExecutor thread_{{.core_threads = 1, .name = "rpc-reload"}};
};

}  // namespace

std::unique_ptr<grpc::Service> MakePluginService(const PluginCatalog& plugins,
                                                 PluginReloader reload) {
  return std::make_unique<PluginService>(plugins, std::move(reload));
}

}  // namespace spool::server
