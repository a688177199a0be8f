#ifndef SPOOL_CLIENT_CPP_CHANNEL_H_
#define SPOOL_CLIENT_CPP_CHANNEL_H_

#include <chrono>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "client/cpp/endpoint.h"

namespace grpc {
class Channel;
class ClientContext;
class Status;
}  // namespace grpc

namespace spool::client::internal {

// The gRPC channel to the daemon, and what every call on it does first and last.
class Channel {
 public:
  explicit Channel(Endpoint endpoint);

  const std::shared_ptr<grpc::Channel>& get() const { return channel_; }

  void Prepare(grpc::ClientContext& context,
               std::optional<std::chrono::nanoseconds> timeout = {}) const;
  // Translates the status of a call that has ended.
  absl::Status Conclude(const grpc::ClientContext& context, const grpc::Status& status) const;
  absl::Status Unreachable(const std::string& cause) const;

 private:
  const Endpoint endpoint_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace spool::client::internal

#endif  // SPOOL_CLIENT_CPP_CHANNEL_H_
