// The one place where calls over TCP are let in or refused.

#ifndef SPOOL_SERVER_RPC_LISTENERS_TOKEN_GATE_H_
#define SPOOL_SERVER_RPC_LISTENERS_TOKEN_GATE_H_

#include <memory>

#include "server/rpc/listeners/tcp_access.h"

namespace grpc {
class ServerCredentials;
}  // namespace grpc

namespace spool::server {

// Credentials for a port, with or without TLS, on which every call but a health check is refused
// before it reaches a handler unless it shows the token.
std::shared_ptr<grpc::ServerCredentials> TokenGate(const TcpAccess& access);

}  // namespace spool::server

#endif  // SPOOL_SERVER_RPC_LISTENERS_TOKEN_GATE_H_
