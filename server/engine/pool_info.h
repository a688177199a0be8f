// A pool as clients and metrics see it.

#ifndef SPOOL_SERVER_ENGINE_POOL_INFO_H_
#define SPOOL_SERVER_ENGINE_POOL_INFO_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "server/engine/pool_settings.h"
#include "server/engine/task.h"
#include "spool/executor.h"

namespace spool::server {

struct PoolInfo {
  std::string name;
  PoolSettings settings;  // Resolved.

  // kTerminated only once every task has a recorded outcome.
  PoolState state = PoolState::kRunning;
  bool paused = false;

  size_t threads = 0;
  size_t largest_threads = 0;
  size_t active = 0;
  size_t queued = 0;
  size_t waiting = 0;
  size_t input_bytes = 0;

  TaskCounts counts;
  uint64_t rejected = 0;
  uint64_t steals = 0;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_POOL_INFO_H_
