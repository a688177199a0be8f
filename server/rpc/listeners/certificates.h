// The certificate that the TCP listener shows: the operator's, or one from the daemon's own CA.

#ifndef SPOOL_SERVER_RPC_LISTENERS_CERTIFICATES_H_
#define SPOOL_SERVER_RPC_LISTENERS_CERTIFICATES_H_

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace spool::server {

// In PEM.
struct TlsIdentity {
  std::string certificate_chain;
  std::string private_key;
};

// Refuses a pair that does not match, an expired certificate, and a key with a passphrase.
absl::StatusOr<TlsIdentity> ReadIdentity(const std::filesystem::path& certificate_file,
                                         const std::filesystem::path& key_file);

// Issues a new certificate for localhost, the loopback addresses, this host's name and `names`.
// Only the CA is stored, as ca.pem and ca-key.pem in `directory`, where the first call creates it.
// So each start of the daemon renews the certificate, and its clients notice nothing.
absl::StatusOr<TlsIdentity> IssueIdentity(const std::filesystem::path& directory,
                                          const std::vector<std::string>& names);

}  // namespace spool::server

#endif  // SPOOL_SERVER_RPC_LISTENERS_CERTIFICATES_H_
