#include "server/rpc/listeners/tcp_access.h"

#include <string>
#include <utility>
#include <vector>

#include "server/status_macros.h"

namespace spool::server {

namespace {

absl::StatusOr<Token> TokenFor(const TcpOptions& options, const DataDirectory& data_dir) {
  if (!options.token_file.empty()) return Token::Read(options.token_file);
  if (!options.token.empty()) return Token::Parse(options.token, "SPOOL_TOKEN");
  return Token::ReadOrGenerate(data_dir.token());
}

absl::StatusOr<TlsIdentity> IdentityFor(const Address& address, const TcpOptions& options,
                                        const DataDirectory& data_dir) {
  if (!options.tls_cert.empty()) return ReadIdentity(options.tls_cert, options.tls_key);
  std::vector<std::string> names = options.tls_names;
  if (!address.IsWildcard()) names.push_back(address.host);
  return IssueIdentity(data_dir.tls(), names);
}

}  // namespace

absl::StatusOr<std::optional<TcpAccess>> PrepareTcpAccess(const TcpOptions& options,
                                                          const DataDirectory& data_dir) {
  if (!options.listen) return std::nullopt;
  SPOOL_ASSIGN_OR_RETURN(TcpPort port, ListenOnTcp(*options.listen));
  SPOOL_ASSIGN_OR_RETURN(const Token token, TokenFor(options, data_dir));
  TcpAccess access{.port = std::move(port), .token = token};
  if (!options.plaintext) {
    SPOOL_ASSIGN_OR_RETURN(access.tls, IdentityFor(*options.listen, options, data_dir));
  }
  return access;
}

}  // namespace spool::server
