// The place of a Unix socket that only its owner can ever reach.

#ifndef SPOOL_SERVER_RPC_LISTENERS_PRIVATE_SOCKET_H_
#define SPOOL_SERVER_RPC_LISTENERS_PRIVATE_SOCKET_H_

#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "server/unique_fd.h"

namespace spool::server {

// gRPC binds a socket with whatever mode the umask leaves, and tasks that are already running share
// the umask. So the socket is bound in a private directory, closed to others there, and then moved.
// It follows that the path appears only when the daemon answers on it.
class PrivateSocket {
 public:
  // Removes what an earlier daemon left, so the data directory must be locked.
  static absl::StatusOr<std::unique_ptr<PrivateSocket>> Prepare(const std::filesystem::path& path);
  ~PrivateSocket();

  // What gRPC is to bind. It fits a sockaddr_un, however long the path is.
  std::string BindAddress() const;
  absl::Status Publish() const;

 private:
  explicit PrivateSocket(std::filesystem::path path) : path_(std::move(path)) {}

  void Remove() const;

  const std::filesystem::path path_;
  const std::filesystem::path staging_ = path_.string() + ".new";
  UniqueFd staging_fd_;  // Outlives the server, which unlinks BindAddress() when it stops.
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_RPC_LISTENERS_PRIVATE_SOCKET_H_
