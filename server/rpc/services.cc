#include "server/rpc/services.h"

#include <utility>

#include "grpcpp/impl/service_type.h"

namespace spool::server {

namespace {

constexpr size_t kThreads = 4;

}  // namespace

Services::Services(Engine& engine, const PluginCatalog& plugins, PluginReloader reload)
    : backend_{.engine = engine,
               .reads = ThreadPoolExecutor({.core_threads = kThreads, .name = "rpc-read"}),
               .changes = ThreadPoolExecutor({.core_threads = kThreads, .name = "rpc-change"})} {
  services_.push_back(MakePoolService(backend_));
  services_.push_back(MakeTaskService(backend_));
  services_.push_back(MakeScheduleService(backend_));
  services_.push_back(MakePluginService(plugins, std::move(reload)));
}

Services::~Services() = default;

std::vector<grpc::Service*> Services::All() const {
  std::vector<grpc::Service*> all;
  all.reserve(services_.size());
  for (const auto& service : services_) all.push_back(service.get());
  return all;
}

}  // namespace spool::server
