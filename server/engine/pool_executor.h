// From a pool's resolved settings to the one of core's executors that runs it.

#ifndef SPOOL_SERVER_ENGINE_POOL_EXECUTOR_H_
#define SPOOL_SERVER_ENGINE_POOL_EXECUTOR_H_

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "server/engine/pool_settings.h"
#include "spool/executor.h"

namespace spool::server {

absl::Status CheckExecutorSettings(const PoolSettings& settings);

// The settings must have passed the check, and an update must keep the kind.
std::unique_ptr<ExecutorService> MakeExecutor(const std::string& name,
                                              const PoolSettings& settings);
void UpdateExecutor(ExecutorService& executor, const PoolSettings& settings);

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_POOL_EXECUTOR_H_
