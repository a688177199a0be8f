// The gRPC server: its socket, its TCP port, health and reflection.

#ifndef SPOOL_SERVER_RPC_LISTENERS_LISTENERS_H_
#define SPOOL_SERVER_RPC_LISTENERS_LISTENERS_H_

#include <cstddef>
#include <filesystem>
#include <list>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "server/host/sockets.h"
#include "server/rpc/listeners/tcp_access.h"

namespace grpc {
class Server;
class Service;
}  // namespace grpc

namespace spool::server {

struct ListenerOptions {
  std::filesystem::path socket;  // In a data directory that the caller has locked.
  std::optional<TcpAccess> tcp;
  std::vector<grpc::Service*> services;  // They outlive the listeners.
  size_t memory_limit = SIZE_MAX;        // The process's, of which gRPC's buffers get a share.
};

class Listeners {
 public:
  static absl::StatusOr<std::unique_ptr<Listeners>> Start(ListenerOptions options);

  // Gives calls a moment to end, cancels the rest, and waits for their handlers.
  ~Listeners();

  // Health checks answer NOT_SERVING from here on. Other calls are served as before.
  void FailHealthChecks();

 private:
  Listeners(std::filesystem::path socket, std::unique_ptr<grpc::Server> server);

  std::filesystem::path socket_;
  std::unique_ptr<grpc::Server> server_;
  std::list<Acceptor> acceptors_;
  std::jthread heartbeat_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_RPC_LISTENERS_LISTENERS_H_
