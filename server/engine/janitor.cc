#include "server/engine/janitor.h"

#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "spdlog/spdlog.h"

namespace spool::server {

namespace {

constexpr std::chrono::seconds kPeriod{1};

void Sweep(PoolRegistry& pools) {
  Context& context = pools.context();
  std::vector<std::pair<std::string, WallTime>> cutoffs;
  for (const auto& pool : pools.All()) {
    cutoffs.emplace_back(pool->name(), context.Now() - pool->settings().retention.value());
  }
  for (const Storage storage : kStorages) {
    const absl::Status status = context.recorder(storage).CommitInSteps([&](StoreWriter& writer) {
      bool more = false;
      for (const auto& [pool, cutoff] : cutoffs) more |= writer.EraseBatches(pool, cutoff);
      if (!more) writer.Shrink();
      return more;
    });
    if (!status.ok() && !context.draining()) {
      spdlog::warn("expired tasks were not removed: {}", std::string(status.message()));
    }
  }
  pools.DestroyRetired();
}

}  // namespace

void StartJanitor(PoolRegistry& pools) {
  Context& context = pools.context();
  context.After(kPeriod, [&context, &pools] {
    context.Post([&pools] {
      Sweep(pools);
      StartJanitor(pools);
    });
  });
}

}  // namespace spool::server
