#include "core/src/fork_join/crew.h"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <thread>

#include "core/src/pool_core.h"

namespace spool::internal {

Crew::Crew(const ForkJoinOptions& options)
    : settings_{.parallelism = options.parallelism,
                .max_spare_threads = options.max_spare_threads,
                .async = options.async,
                .use_membarrier = options.use_membarrier},
      may_hide_(options.use_membarrier && HeavyFenceAvailable()) {}

void Crew::Bind(ForkJoinPool& pool, PoolCore& core) {
  pool_.store(&pool, std::memory_order_relaxed);
  core_ = &core;
}

void Crew::Attach(StopSource& stop) {
  std::unique_lock lock(mutex_);
  if (vacant_.empty()) {
    vacant_.push_back(&workers_.emplace_back(*this, may_hide_));
    workers_.back().thief().JoinRing(workers_.front().thief());
  }
  ForkWorker& worker = *vacant_.back();
  vacant_.pop_back();
  lock.unlock();
  worker.Attach(stop);
}

void Crew::Detach() {
  ForkWorker& worker = *ForkWorker::Current();
  worker.Detach();
  {
    const std::lock_guard lock(mutex_);
    vacant_.push_back(&worker);
  }
  PassOn();
}

void Crew::Run(bool steal) {
  ForkWorker& worker = *ForkWorker::Current();
  worker.spawns().EndRoot();
  Thief& thief = worker.thief();
  const auto run_own = [&] {
    const bool async = settings_.async.load(std::memory_order_relaxed);
    while (thief.RunOwn(async ? WorkDeque::End::kOldest : WorkDeque::End::kNewest)) {
    }
    if (!thief.deque().settled()) thief.deque().Open();
  };
  run_own();
  // One steal at a time, so that the pool can dismiss this worker or give it a submission.
  if (steal && thief.RunStolen()) run_own();
  PassOn();
}

void Crew::WakeWorker() {
  if (core_->HasSpareWorker()) core_->CallWorker();
}

uint64_t Crew::Steals() const {
  const std::lock_guard lock(mutex_);
  uint64_t steals = 0;
  for (const ForkWorker& worker : workers_) steals += worker.thief().steals();
  return steals;
}

bool Crew::BeginBlocking() {
  size_t spares = spares_.load();
  do {
    if (spares >= settings_.max_spare_threads) {
      ++unreplaced_;
      return false;
    }
  } while (!spares_.compare_exchange_weak(spares, spares + 1));
  core_->Compensate(1);
  PassOn();
  return true;
}

void Crew::EndBlocking(bool had_spare) {
  if (!had_spare) {
    --unreplaced_;
    return;
  }
  core_->Compensate(-1);
  --spares_;
}

void Crew::StopSpawned(const StopSource& tree, StopReason reason) {
  const std::lock_guard lock(mutex_);
  for (ForkWorker& worker : workers_) worker.spawns().StopRunning(&tree, reason);
}

void Crew::StopAllSpawned() {
  stopping_.store(true, std::memory_order_relaxed);  // the locks below publish it
  const std::lock_guard lock(mutex_);
  for (ForkWorker& worker : workers_) worker.spawns().StopRunning(nullptr, StopReason::kShutdown);
}

// PoolCore counts the caller as active, so it would never call this pool quiet: hence the polling.
bool Crew::HelpQuiesce(ForkWorker& worker, TimePoint deadline) {
  using std::chrono::steady_clock;
  constexpr std::chrono::microseconds kLongestPause(2000);
  while (steady_clock::now() < deadline && worker.thief().RunOwn(WorkDeque::End::kNewest)) {
  }
  const auto quiet = [this] {
    if (Raised()) return false;
    const PoolStats stats = core_->Stats();
    return stats.queued == 0 && stats.active <= quiescing_ && !Raised();
  };
  const ManagedBlock blocking;
  std::unique_lock lock(quiesce_mutex_);
  const uint64_t epoch = quiet_epoch_;
  ++quiescing_;
  for (auto pause = std::chrono::microseconds(10); quiet_epoch_ == epoch;
       pause = std::min(2 * pause, kLongestPause)) {
    if (quiet()) {
      // This releases them all: once one has gone on, the others would not find the pool quiet.
      ++quiet_epoch_;
      quiescing_ = 0;
    } else if (steady_clock::now() >= deadline) {
      --quiescing_;
      return false;
    } else {
      lock.unlock();
      std::this_thread::sleep_for(pause);
      lock.lock();
    }
  }
  return true;
}

}  // namespace spool::internal
