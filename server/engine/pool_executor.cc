#include "server/engine/pool_executor.h"

#include <stdexcept>
#include <type_traits>

#include "server/engine/refusal.h"
#include "spool/fork_join_pool.h"
#include "spool/scheduled_thread_pool_executor.h"
#include "spool/thread_pool_executor.h"

namespace spool::server {

namespace {

template <typename Executor>
typename Executor::Options With(const PoolSettings& settings,
                                typename Executor::Options options = {}) {
  options.queue_capacity = settings.queue_capacity.value();
  options.on_full = settings.on_full.value();
  if constexpr (std::is_same_v<Executor, ForkJoinPool>) {
    options.parallelism = settings.parallelism.value();
    options.async = settings.async_mode.value();
  } else {
    options.core_threads = settings.core_threads.value();
    options.keep_alive = settings.keep_alive.value();
    options.core_timeout = settings.core_timeout.value();
  }
  if constexpr (std::is_same_v<Executor, ThreadPoolExecutor>) {
    options.max_threads = settings.max_threads.value();
    options.grow_after = settings.grow_after;
  }
  return options;
}

// Calls action.operator()<the kind's executor>().
template <typename Action>
auto ForKind(const PoolSettings& settings, const Action& action) {
  switch (settings.kind.value()) {
    case PoolKind::kScheduled:
      return action.template operator()<ScheduledThreadPoolExecutor>();
    case PoolKind::kForkJoin:
      return action.template operator()<ForkJoinPool>();
    case PoolKind::kThreads:
      break;
  }
  return action.template operator()<ThreadPoolExecutor>();
}

}  // namespace

absl::Status CheckExecutorSettings(const PoolSettings& settings) {
  try {
    ForKind(settings, [&]<typename Executor>() { With<Executor>(settings).Validate(); });
    return absl::OkStatus();
  } catch (const std::invalid_argument& error) {
    return Refuse(Reason::kInvalid, error.what());
  }
}

std::unique_ptr<ExecutorService> MakeExecutor(const std::string& name,
                                              const PoolSettings& settings) {
  return ForKind(settings, [&]<typename Executor>() -> std::unique_ptr<ExecutorService> {
    auto options = With<Executor>(settings);
    options.name = name;
    return std::make_unique<Executor>(options);
  });
}

void UpdateExecutor(ExecutorService& executor, const PoolSettings& settings) {
  ForKind(settings, [&]<typename Executor>() {
    auto& pool = static_cast<Executor&>(executor);
    pool.Update(With<Executor>(settings, pool.options()));
  });
}

}  // namespace spool::server
