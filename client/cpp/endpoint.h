#ifndef SPOOL_CLIENT_CPP_ENDPOINT_H_
#define SPOOL_CLIENT_CPP_ENDPOINT_H_

#include <dirent.h>

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "spool/client.h"

namespace spool::client::internal {

struct Credentials {
  std::string token;
  // Empty for the system's authorities.
  std::string ca_pem;
  // The name to expect in the certificate; empty for the host that is dialled.
  std::string server_name;
};

// Where the daemon is and how to be let in, once the environment and the files have been read.
struct Endpoint {
  // As the user knows it, for messages.
  std::string address;
  // As gRPC wants it.
  std::string target;
  // Keeps open the directory through which `target` reaches a socket with a long path.
  std::shared_ptr<DIR> directory;
  bool tls = false;
  Credentials credentials;
};

absl::StatusOr<Endpoint> ResolveEndpoint(const ConnectOptions& options);

}  // namespace spool::client::internal

#endif  // SPOOL_CLIENT_CPP_ENDPOINT_H_
