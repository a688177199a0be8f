// Where the TCP listener is, and what protects it.

#ifndef SPOOL_SERVER_RPC_LISTENERS_TCP_ACCESS_H_
#define SPOOL_SERVER_RPC_LISTENERS_TCP_ACCESS_H_

#include <optional>

#include "absl/status/statusor.h"
#include "server/host/data_directory.h"
#include "server/host/options.h"
#include "server/host/sockets.h"
#include "server/rpc/listeners/certificates.h"
#include "server/rpc/listeners/token.h"

namespace spool::server {

struct TcpAccess {
  TcpPort port;
  Token token;
  std::optional<TlsIdentity> tls;  // Empty under --plaintext.
};

// Takes the port, reads the credentials that were given, and generates the others. Without
// --listen it touches nothing and gives nothing.
absl::StatusOr<std::optional<TcpAccess>> PrepareTcpAccess(const TcpOptions& options,
                                                          const DataDirectory& data_dir);

}  // namespace spool::server

#endif  // SPOOL_SERVER_RPC_LISTENERS_TCP_ACCESS_H_
