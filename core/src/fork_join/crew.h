// The fork/join half of a pool. PoolCore has the threads, the queue and the life cycle.

#ifndef SPOOL_CORE_SRC_FORK_JOIN_CREW_H_
#define SPOOL_CORE_SRC_FORK_JOIN_CREW_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "core/src/fork_join/fork_worker.h"
#include "core/src/fork_join/work_deque.h"
#include "core/src/side_work.h"
#include "spool/fork_join_pool.h"
#include "spool/internal/mutex.h"

namespace spool::internal {

class Crew final : public SideWork, public WorkSignal {
 public:
  // Those of the pool's options that PoolCore does not keep.
  struct Settings {
    std::atomic<size_t> parallelism;
    std::atomic<size_t> max_spare_threads;
    std::atomic<bool> async;
    const bool use_membarrier;
  };

  explicit Crew(const ForkJoinOptions& options);

  // Before the first thread starts.
  void Bind(ForkJoinPool& pool, PoolCore& core);
  // When the pool object goes. Its threads may outlast it, if one of them destroyed it.
  void Unbind() { pool_.store(nullptr, std::memory_order_relaxed); }

  ForkJoinPool* pool() const { return pool_.load(std::memory_order_relaxed); }
  PoolCore& core() const { return *core_; }
  Settings& settings() { return settings_; }

  // For a worker that is about to block: allows one more thread, unless that is one too many.
  bool BeginBlocking();
  void EndBlocking(bool had_spare);
  // Whether some worker is blocked with no spare in its place.
  bool ShortHanded() const { return unreplaced_ > 0; }

  // Asks the running spawned tasks of `tree` to stop.
  void StopSpawned(const StopSource& tree, StopReason reason);
  // Asks them all, and cancels any that would start later.
  void StopAllSpawned();
  bool stopping() const { return stopping_.load(std::memory_order_relaxed); }

  // ForkJoinPool::AwaitQuiescence, on one of its own workers.
  bool HelpQuiesce(ForkWorker& worker, TimePoint deadline);

  void Attach(StopSource& stop) override;
  void Detach() override;
  void Run(bool steal) override;
  void PassOn() override { WorkSignal::PassOn(); }
  bool Pending() override { return Raised(); }
  uint64_t Steals() const override;

 private:
  void WakeWorker() override;

  Settings settings_;
  const bool may_hide_;
  std::atomic<ForkJoinPool*> pool_ = nullptr;
  PoolCore* core_ = nullptr;
  std::atomic<bool> stopping_ = false;

  alignas(kCacheLine) std::atomic<size_t> spares_ = 0;
  std::atomic<size_t> unreplaced_ = 0;

  Mutex quiesce_mutex_;       // taken before any other lock
  size_t quiescing_ = 0;      // workers that wait in HelpQuiesce
  uint64_t quiet_epoch_ = 0;  // how often one of them has found the pool quiet

  mutable Mutex mutex_;
  std::deque<ForkWorker> workers_;
  std::vector<ForkWorker*> vacant_;  // those whose thread has left
};

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_FORK_JOIN_CREW_H_
