#include "server/rpc/services.h"

#include "server/rpc/calls.h"
#include "spool/v1/plugin.grpc.pb.h"

namespace spool::server {

namespace {

constexpr size_t kThreads = 4;

class PluginService final : public v1::PluginService::CallbackService {
 public:
  explicit PluginService(const PluginCatalog& plugins) : plugins_(plugins) {}

  UnaryReactor* ListPlugins(CallContext* context, const v1::ListPluginsRequest* /*request*/,
                            v1::ListPluginsResponse* response) override {
    return AnswerNow(context, [&] {
      for (const PluginInfo& plugin : plugins_.List()) {
        v1::Plugin& out = *response->add_plugins();
        out.set_name(plugin.name);
        out.set_version(plugin.version);
        out.set_path(plugin.path);
        for (const PluginInfo::Type& type : plugin.types) {
          v1::TaskType& type_out = *out.add_types();
          type_out.set_name(type.name);
          type_out.set_description(type.description);
        }
      }
      return absl::OkStatus();
    });
  }

 private:
  const PluginCatalog& plugins_;
};

}  // namespace

Services::Services(Engine& engine, const PluginCatalog& plugins)
    : backend_{.engine = engine,
               .reads = ThreadPoolExecutor({.core_threads = kThreads, .name = "rpc-read"}),
               .changes = ThreadPoolExecutor({.core_threads = kThreads, .name = "rpc-change"})} {
  services_.push_back(MakePoolService(backend_));
  services_.push_back(MakeTaskService(backend_));
  services_.push_back(MakeScheduleService(backend_));
  services_.push_back(std::make_unique<PluginService>(plugins));
}

Services::~Services() = default;

std::vector<grpc::Service*> Services::All() const {
  std::vector<grpc::Service*> all;
  all.reserve(services_.size());
  for (const auto& service : services_) all.push_back(service.get());
  return all;
}

}  // namespace spool::server
