#include "server/rpc/listeners/token_gate.h"

#include <grpc/grpc.h>
#include <grpc/grpc_security.h>
#include <grpcpp/security/server_credentials.h>

#include <cstdlib>
#include <span>
#include <string>
#include <string_view>

namespace spool::server {

namespace {

constexpr std::string_view kHealthMethods = "/grpc.health.v1.Health/";

std::string_view View(const grpc_slice& slice) {
  return {reinterpret_cast<const char*>(GRPC_SLICE_START_PTR(slice)), GRPC_SLICE_LENGTH(slice)};
}

// Empty if there is no such header.
std::string_view Header(std::span<const grpc_metadata> headers, std::string_view name) {
  for (const grpc_metadata& header : headers) {
    if (View(header.key) == name) return View(header.value);
  }
  return {};
}

void Judge(void* token, grpc_auth_context* /*peer*/, const grpc_metadata* metadata, size_t count,
           grpc_process_auth_metadata_done_cb done, void* call) {
  const std::span headers(metadata, count);
  const absl::Status verdict =
      Header(headers, ":path").starts_with(kHealthMethods)
          ? absl::OkStatus()
          : static_cast<const Token*>(token)->Check(Header(headers, "authorization"));
  done(call, nullptr, 0, nullptr, 0, static_cast<grpc_status_code>(verdict.code()),
       std::string(verdict.message()).c_str());
}

// Built on gRPC's C core, since the C++ API takes a metadata processor only together with TLS.
class GatedCredentials final : public grpc::ServerCredentials {
 public:
  explicit GatedCredentials(const TcpAccess& access) : token_(access.token), tls_(access.tls) {}

  // Nothing may replace the gate.
  void SetAuthMetadataProcessor(
      const std::shared_ptr<grpc::AuthMetadataProcessor>& /*processor*/) override {
    std::abort();
  }

 private:
  grpc_server_credentials* NewTransportCredentials() const {
    if (!tls_) return grpc_insecure_server_credentials_create();
    grpc_ssl_pem_key_cert_pair pair{.private_key = tls_->private_key.c_str(),
                                    .cert_chain = tls_->certificate_chain.c_str()};
    return grpc_ssl_server_credentials_create_ex(nullptr, &pair, 1,
                                                 GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE, nullptr);
  }

  int AddPortToServer(const std::string& address, grpc_server* server) override {
    const std::unique_ptr<grpc_server_credentials, decltype(&grpc_server_credentials_release)>
        credentials(NewTransportCredentials(), grpc_server_credentials_release);
    grpc_server_credentials_set_auth_metadata_processor(
        credentials.get(), {.process = Judge,
                            .destroy = [](void* token) { delete static_cast<Token*>(token); },
                            .state = new Token(token_)});
    return grpc_server_add_http2_port(server, address.c_str(), credentials.get());
  }

  const Token token_;
  const std::optional<TlsIdentity> tls_;
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> TokenGate(const TcpAccess& access) {
  return std::make_shared<GatedCredentials>(access);
}

}  // namespace spool::server
