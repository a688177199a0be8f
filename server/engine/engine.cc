#include "server/engine/engine.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "server/engine/batch.h"
#include "server/engine/janitor.h"
#include "server/status_macros.h"

namespace spool::server {

namespace {

constexpr std::chrono::milliseconds kIdlePoll{2};
constexpr std::chrono::milliseconds kStopGrace{500};

}  // namespace

Engine::Engine(const EngineOptions& options)
    : context_(options),
      pools_(context_,
             {.on_shutdown = [this](const std::string& pool) { schedules_.StopAll(pool); },
              .on_delete = [this](const std::string& pool) { return schedules_.DeleteAll(pool); }}),
      tasks_(pools_),
      schedules_(pools_) {}

Engine::~Engine() {
  Stop();
  context_.callers().AwaitTermination(kForever);
}

absl::StatusOr<std::unique_ptr<Engine>> Engine::Open(const EngineOptions& options,
                                                     const Declared& declared) {
  std::unique_ptr<Engine> engine(new Engine(options));
  SPOOL_RETURN_IF_ERROR(engine->Restore(declared));
  StartJanitor(engine->pools_);
  return engine;
}

absl::Status Engine::Restore(const Declared& declared) {
  Recorder& disk = context_.recorder(Storage::kDisk);
  auto contents = disk.store().Load();
  if (!contents.ok()) return contents.status();
  if (contents->id_limit == 0) {
    contents->pools = {{.name = "default"}};
    SPOOL_RETURN_IF_ERROR(
        disk.Commit([&](StoreWriter& writer) { writer.PutPool(contents->pools.front()); }));
  }
  SPOOL_RETURN_IF_ERROR(context_.ids().Open(contents->id_limit));
  SPOOL_RETURN_IF_ERROR(AmendStored(declared, pools_, *contents));
  SPOOL_RETURN_IF_ERROR(pools_.Restore(contents->pools));
  for (ScheduleInfo& schedule : contents->schedules) {
    SPOOL_RETURN_IF_ERROR(schedules_.Restore(std::move(schedule)));
  }
  return absl::OkStatus();
}

void Engine::BeginDrain() {
  context_.BeginDrain();
  pools_.Drain();
}

// Polls, so that workers pay nothing for a question that is asked once in the daemon's life.
bool Engine::AwaitIdle(Duration timeout) {
  const TimePoint deadline = Deadline(timeout);
  while (!Idle()) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(kIdlePoll);
  }
  return true;
}

bool Engine::Idle() {
  const auto idle = [](const ExecutorService& executor) {
    const PoolStats stats = executor.Stats();
    return stats.active == 0 && (stats.paused || stats.queued == 0);
  };
  // What a memory pool leaves is lost, so its tasks that wait for a key or a rate count too.
  const auto settled = [&](const std::shared_ptr<Pool>& pool) {
    return idle(pool->executor()) && (pool->executor().Stats().paused ||
                                      std::ranges::all_of(pool->Batches(), &Batch::delayed));
  };
  return idle(context_.callers()) && std::ranges::all_of(pools_.All(), settled);
}

bool Engine::Stop() {
  context_.BeginDrain();
  context_.BeginInterrupt();
  const TimePoint deadline = Deadline(kStopGrace);
  context_.callers().ShutdownNow();
  const bool pools_stopped = pools_.Interrupt(deadline);
  const bool callers_stopped =
      context_.callers().AwaitTermination(deadline - std::chrono::steady_clock::now());
  context_.Stop();
  return pools_stopped && callers_stopped;
}

}  // namespace spool::server
