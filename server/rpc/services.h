// The gRPC services. They check and translate, and leave every decision to the engine.

#ifndef SPOOL_SERVER_RPC_SERVICES_H_
#define SPOOL_SERVER_RPC_SERVICES_H_

#include <functional>
#include <memory>
#include <vector>

#include "server/engine/engine.h"
#include "server/plugins/plugin_catalog.h"
#include "spool/thread_pool_executor.h"

namespace grpc {
class Service;
}  // namespace grpc

namespace spool::server {

// What the services work with. Calls that wait for the disk run on threads of their own, and
// changes apart from reads, so that a slow sync does not hold up a look at the damage.
struct Backend {
  Engine& engine;
  ThreadPoolExecutor reads;
  ThreadPoolExecutor changes;
};

std::unique_ptr<grpc::Service> MakePoolService(Backend& backend);
std::unique_ptr<grpc::Service> MakeTaskService(Backend& backend);
std::unique_ptr<grpc::Service> MakeScheduleService(Backend& backend);

using PluginReloader = std::function<absl::StatusOr<std::vector<PluginChange>>()>;
std::unique_ptr<grpc::Service> MakePluginService(const PluginCatalog& plugins,
                                                 PluginReloader reload);

// Must outlive the server that it is registered with.
class Services {
 public:
  Services(Engine& engine, const PluginCatalog& plugins, PluginReloader reload);
  ~Services();

  std::vector<grpc::Service*> All() const;

 private:
  Backend backend_;
  std::vector<std::unique_ptr<grpc::Service>> services_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_RPC_SERVICES_H_
