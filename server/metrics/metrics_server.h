// The HTTP port for Prometheus and for probes.

#ifndef SPOOL_SERVER_METRICS_METRICS_SERVER_H_
#define SPOOL_SERVER_METRICS_METRICS_SERVER_H_

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/pool_info.h"
#include "server/host/address.h"

namespace httplib {
class Server;
}  // namespace httplib

namespace spool::server {

// Serves /metrics, /healthz (the process answers) and /readyz (it takes submissions).
class MetricsServer {
 public:
  // Called on the server's threads, for each scrape.
  using PoolSource = std::function<std::vector<PoolInfo>()>;

  // It starts out not ready.
  static absl::StatusOr<std::unique_ptr<MetricsServer>> Start(Address address, PoolSource pools);

  // Waits for the requests in progress.
  ~MetricsServer();

  void SetReady(bool ready) { ready_ = ready; }

 private:
  explicit MetricsServer(PoolSource pools);

  std::atomic<bool> ready_ = false;
  std::unique_ptr<httplib::Server> http_;
  std::future<bool> accepting_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_METRICS_METRICS_SERVER_H_
