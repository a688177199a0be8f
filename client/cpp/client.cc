#include "spool/client.h"

#include <functional>
#include <map>
#include <utility>

#include "client/cpp/connection.h"
#include "client/cpp/endpoint.h"
#include "client/cpp/pool_stream.h"

namespace spool::client {

using internal::PoolStream;

// A stream for each pool, so that a full pool holds up no other.
class Client::Streams {
 public:
  explicit Streams(std::shared_ptr<internal::Connection> connection)
      : connection_(std::move(connection)) {}

  ~Streams() {
    auto lock = connection_->loop.Acquire();
    for (const auto& [pool, stream] : by_pool_) stream->Close(lock);
    lock.unlock();
    connection_->loop.Stop();
  }

  internal::BatchEntry Submit(std::string_view pool, std::string_view type, std::string_view input,
                              const TaskOptions& options, std::string_view key) {
    auto lock = connection_->loop.Acquire();
    if (last_ == nullptr || last_->ended() || last_->pool() != pool) last_ = &Open(pool);
    return last_->Submit(lock, type, input, options, key);
  }

  absl::Status CancelAll(internal::Deadline deadline) {
    auto lock = connection_->loop.Acquire();
    cancelled_ = true;
    absl::Status status;
    for (const auto& [pool, stream] : by_pool_) status.Update(stream->CancelAll(lock, deadline));
    return status;
  }

  const Admin& admin() const { return connection_->admin; }

 private:
  // A stream that broke is replaced, so the client outlasts a restart of the daemon.
  PoolStream& Open(std::string_view pool) {
    auto found = by_pool_.find(pool);
    if (found != by_pool_.end() && (!found->second->ended() || cancelled_)) return *found->second;
    const auto stream = std::make_shared<PoolStream>(connection_, std::string(pool));
    by_pool_.insert_or_assign(std::string(pool), stream);
    stream->Start();
    if (cancelled_) stream->Abort(PoolStream::AllCancelled());
    return *stream;
  }

  const std::shared_ptr<internal::Connection> connection_;
  // Guarded by the loop's lock.
  std::map<std::string, std::shared_ptr<PoolStream>, std::less<>> by_pool_;
  PoolStream* last_ = nullptr;
  bool cancelled_ = false;
};

absl::StatusOr<Client> Client::Connect(const ConnectOptions& options) {
  absl::StatusOr<internal::Endpoint> endpoint = internal::ResolveEndpoint(options);
  if (!endpoint.ok()) return endpoint.status();
  return Client(std::make_unique<Streams>(
      std::make_shared<internal::Connection>(*std::move(endpoint), options)));
}

Client::Client(std::unique_ptr<Streams> streams) : streams_(std::move(streams)) {}
Client::Client(Client&&) noexcept = default;
Client& Client::operator=(Client&&) noexcept = default;
Client::~Client() = default;

TaskFuture Client::Submit(std::string_view pool, std::string_view type, std::string_view input,
                          const TaskOptions& options, std::string_view key) {
  auto [batch, index] = streams_->Submit(pool, type, input, options, key);
  return {std::move(batch), index};
}

absl::Status Client::CancelAll(std::chrono::nanoseconds timeout) {
  return streams_->CancelAll(internal::DeadlineAfter(timeout));
}

const Admin& Client::admin() const { return streams_->admin(); }

}  // namespace spool::client
