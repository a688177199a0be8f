#ifndef SPOOL_CLIENT_CPP_CONNECTION_H_
#define SPOOL_CLIENT_CPP_CONNECTION_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <utility>

#include "client/cpp/channel.h"
#include "client/cpp/event_loop.h"
#include "spool/admin.h"

namespace spool::client::internal {

// What a client's streams and futures share. It lasts as long as the last of them.
struct Connection {
  Connection(Endpoint endpoint, const ConnectOptions& options)
      : channel(std::move(endpoint)),
        result_budget(options.result_budget),
        busy_wait(options.busy_wait) {}

  const Channel channel;
  const Admin admin{channel};
  EventLoop loop;
  const size_t result_budget;
  const std::chrono::microseconds busy_wait;
  // Bytes of large results that futures hold.
  std::atomic<size_t> results_held = 0;
};

}  // namespace spool::client::internal

#endif  // SPOOL_CLIENT_CPP_CONNECTION_H_
