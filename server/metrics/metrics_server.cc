#include "server/metrics/metrics_server.h"

#include <httplib.h>
#include <sys/socket.h>

#include <chrono>
#include <utility>

#include "server/host/sockets.h"
#include "server/metrics/exposition.h"
#include "spdlog/spdlog.h"

namespace spool::server {

namespace {

constexpr size_t kThreads = 4;
constexpr time_t kPatienceSeconds = 1;

// A connection holds one of the few threads, so it gets one request and little time to send it.
void SetLimits(httplib::Server& http) {
  http.new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  http.set_keep_alive_max_count(1);
  http.set_keep_alive_timeout(kPatienceSeconds);
  http.set_read_timeout(kPatienceSeconds);
  http.set_payload_max_length(0);
  // In place of httplib's SO_REUSEPORT, with which a second daemon would share the port.
  http.set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
}

// Returns the port, or -1.
int Bind(httplib::Server& http, const Address& address) {
  if (address.port == 0) return http.bind_to_any_port(address.host);
  return http.bind_to_port(address.host, address.port) ? address.port : -1;
}

}  // namespace

absl::StatusOr<std::unique_ptr<MetricsServer>> MetricsServer::Start(Address address,
                                                                    PoolSource pools) {
  std::unique_ptr<MetricsServer> server(new MetricsServer(std::move(pools)));
  httplib::Server& http = *server->http_;
  const int port = Bind(http, address);
  if (port < 0) {
    absl::Status why = ListenOnTcp(address).status();  // httplib gives no reason.
    why.Update(absl::UnavailableError("cannot listen on " + address.ToString()));
    return why;
  }
  server->accepting_ = std::async(std::launch::async, [&http] { return http.listen_after_bind(); });
  // httplib ignores a stop() that comes before its loop has started.
  while (!http.is_running() &&
         server->accepting_.wait_for(std::chrono::milliseconds(1)) == std::future_status::timeout) {
  }
  address.port = port;
  spdlog::info("metrics on {}", address.ToString());
  return server;
}

MetricsServer::MetricsServer(PoolSource pools) : http_(std::make_unique<httplib::Server>()) {
  SetLimits(*http_);
  http_->Get("/metrics", [pools = std::move(pools)](const auto&, httplib::Response& response) {
    response.set_content(RenderMetrics(pools()), "text/plain; version=0.0.4; charset=utf-8");
  });
  http_->Get("/healthz", [](const auto&, httplib::Response& response) {
    response.set_content("ok\n", "text/plain");
  });
  http_->Get("/readyz", [this](const auto&, httplib::Response& response) {
    const bool ready = ready_;
    response.status = ready ? 200 : 503;
    response.set_content(ready ? "ok\n" : "starting or draining\n", "text/plain");
  });
}

MetricsServer::~MetricsServer() { http_->stop(); }

}  // namespace spool::server
