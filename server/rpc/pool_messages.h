// Between the wire's messages and the engine's types, for pools.

#ifndef SPOOL_SERVER_RPC_POOL_MESSAGES_H_
#define SPOOL_SERVER_RPC_POOL_MESSAGES_H_

#include <functional>

#include "absl/status/statusor.h"
#include "server/engine/pool_info.h"
#include "server/engine/pool_settings.h"
#include "spool/v1/pool.pb.h"

namespace spool::server {

absl::StatusOr<PoolSettings> FromProto(const v1::PoolSettings& settings);

// What the request does to a pool's settings.
absl::StatusOr<std::function<void(PoolSettings&)>> EditOf(const v1::UpdatePoolRequest& request);

void ToProto(const PoolInfo& pool, v1::Pool& out);
void ToProto(const PoolInfo& pool, v1::PoolStats& out);

}  // namespace spool::server

#endif  // SPOOL_SERVER_RPC_POOL_MESSAGES_H_
