// Listening sockets, and the thread that accepts on one.

#ifndef SPOOL_SERVER_HOST_SOCKETS_H_
#define SPOOL_SERVER_HOST_SOCKETS_H_

#include <filesystem>
#include <functional>
#include <stop_token>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "server/host/address.h"
#include "server/unique_fd.h"

namespace spool::server {

struct TcpPort {
  Address address;                // With the port that the kernel chose.
  std::vector<UniqueFd> sockets;  // One for each of the host's addresses.
};

// Fails if any of the host's addresses is taken, so two daemons never share "localhost:7070".
absl::StatusOr<TcpPort> ListenOnTcp(const Address& address);

// Only the owner can ever connect, whatever the umask. The path may be of any length, and replaces
// what was there once the socket listens.
absl::StatusOr<UniqueFd> ListenOnUnixSocket(const std::filesystem::path& path);

// Stands in for gRPC's own loop, which stops for good the first time that descriptors run out.
class Acceptor {
 public:
  // Is given each connection's descriptor, which does not block, and must close it in the end.
  using Handler = std::function<void(int connection)>;

  Acceptor(UniqueFd socket, Handler handler);

 private:
  void Run(const std::stop_token& stop) const;

  const UniqueFd socket_;
  const Handler handler_;
  std::jthread thread_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_HOST_SOCKETS_H_
