#include "client/cpp/channel.h"

#include <grpcpp/client_context.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cpp/event_loop.h"
#include "client/cpp/status.h"

namespace spool::client::internal {

Channel::Channel(Endpoint endpoint) : endpoint_(std::move(endpoint)) {
  grpc::ChannelArguments arguments;
  // gRPC's own retries would keep a copy of what is written, and repeat it blindly.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // A proxy that the environment names is for the web, not for a daemon next door.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2000);
  // Notices a machine that has vanished in mid-call. A Unix socket tells of its peer's end itself.
  if (!endpoint_.target.starts_with("unix:")) arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  auto security = grpc::InsecureChannelCredentials();
  if (endpoint_.tls) {
    const Credentials& credentials = endpoint_.credentials;
    security = grpc::SslCredentials({.pem_root_certs = credentials.ca_pem});
    if (!credentials.server_name.empty()) {
      arguments.SetSslTargetNameOverride(credentials.server_name);
    }
  }
  channel_ = grpc::CreateCustomChannel(endpoint_.target, security, arguments);
}

void Channel::Prepare(grpc::ClientContext& context,
                      std::optional<std::chrono::nanoseconds> timeout) const {
  if (!endpoint_.credentials.token.empty()) {
    context.AddMetadata("authorization", "Bearer " + endpoint_.credentials.token);
  }
  if (timeout) context.set_deadline(ToTimespec(DeadlineAfter(*timeout)));
}

absl::Status Channel::Conclude(const grpc::ClientContext& context,
                               const grpc::Status& status) const {
  if (status.ok()) return absl::OkStatus();
  v1::Reason reason = v1::REASON_UNSPECIFIED;
  const auto& trailers = context.GetServerTrailingMetadata();
  if (const auto found = trailers.find("spool-reason"); found != trailers.end()) {
    v1::Reason_Parse(std::string(found->second.data(), found->second.size()), &reason);
  } else if (status.error_code() == grpc::StatusCode::UNAVAILABLE) {
    // gRPC ends its account of a failed connection with the cause.
    const std::string& account = status.error_message();
    const size_t colon = account.rfind(": ");
    return Unreachable(colon == std::string::npos ? account : account.substr(colon + 2));
  }
  return Refused(static_cast<absl::StatusCode>(status.error_code()), reason,
                 status.error_message());
}

absl::Status Channel::Unreachable(const std::string& cause) const {
  return absl::UnavailableError(
      absl::StrCat("cannot reach the daemon at ", endpoint_.address, ": ", cause));
}

}  // namespace spool::client::internal
