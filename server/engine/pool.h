// A named pool: one of core's executors, the batches that are live in it, and its counts.

#ifndef SPOOL_SERVER_ENGINE_POOL_H_
#define SPOOL_SERVER_ENGINE_POOL_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/engine/change_feed.h"
#include "server/engine/context.h"
#include "server/engine/key_lines.h"
#include "server/engine/observer.h"
#include "server/engine/pool_info.h"
#include "server/engine/quota.h"
#include "server/engine/rate_limiter.h"
#include "server/engine/recorder.h"
#include "server/engine/request_claims.h"
#include "server/engine/store.h"
#include "server/engine/turnstile.h"
#include "spool/executor.h"

namespace spool::server {

class Batch;

// Its destructor joins its threads, so none of them may hold the last reference: see PoolRegistry.
class Pool {
 public:
  // The pool starts out running and paused, so that stored tasks can be put back; Apply then
  // brings it to the state in its record. `settings` are the record's, resolved.
  Pool(Context& context, const PoolRecord& record, const PoolSettings& settings, TaskCounts counts);

  const std::string& name() const { return name_; }
  Context& context() const { return context_; }
  Recorder& recorder() const { return recorder_; }
  ExecutorService& executor() const { return *executor_; }
  Quota& input_budget() { return input_budget_; }
  Quota& waiting_places() { return waiting_places_; }
  // Submissions that are held, by what they lack.
  struct Held {
    Turnstile for_queue;
    Turnstile for_budget;
    Turnstile for_waiting_list;
  };
  Held& held() { return held_; }
  RequestClaims& claims() { return claims_; }
  KeyLines& key_lines() { return key_lines_; }
  RateLimiter& rate_limiter() { return *rate_limiter_; }
  ChangeFeed& changes() { return changes_; }

  Sandbox sandbox() const {
    return {isolation_, memory_limit_.load(std::memory_order_relaxed),
            kill_grace_.load(std::memory_order_relaxed)};
  }

  PoolRecord record() const;
  PoolSettings settings() const;
  PoolInfo Info() const;
  bool accepting() const { return accepting_; }
  absl::Status ShutDownError() const;

  // Brings the pool in line with a record that has been stored, and with the daemon's drain. One
  // thread at a time. Returns the tasks that this handed back, in order.
  std::vector<IdRange> Apply(const PoolRecord& record, const PoolSettings& settings);

  // Calls `done` once the executor has terminated and every outcome is stored, or at once.
  Subscription AwaitTermination(std::function<void()> done);

  // From now on nothing about the pool's tasks is written, since the pool is being deleted.
  void Forget() { forgotten_ = true; }
  bool forgotten() const { return forgotten_; }

  // A batch is live from before its first task is offered until its last outcome is stored.
  void AddBatch(std::shared_ptr<Batch> batch);
  void RemoveBatch(const Batch& batch);
  // The live batch that would hold `id`, or failing that the next; null after the last.
  std::shared_ptr<Batch> BatchFrom(TaskId id) const;
  // Those that are live now, in order.
  std::vector<std::shared_ptr<Batch>> Batches() const;
  // For when the engine stops: batches and their pool hold each other.
  void DropBatches();

  void Count(const TaskCounts& stored);
  void CountRejected(uint64_t tasks) { rejected_ += tasks; }
  void NoteReturned(TaskId id);

 private:
  std::vector<IdRange> StopTasks();
  void TerminateIfDone(std::unique_lock<std::mutex> lock);

  Context& context_;
  const std::string name_;
  Recorder& recorder_;
  Quota input_budget_;
  Quota waiting_places_;
  Held held_;
  RequestClaims claims_;
  KeyLines key_lines_;
  const std::shared_ptr<RateLimiter> rate_limiter_;
  ChangeFeed changes_;
  const Isolation isolation_;
  std::atomic<size_t> memory_limit_ = SIZE_MAX;
  std::atomic<Micros> kill_grace_{};
  std::atomic<bool> accepting_ = true;
  std::atomic<bool> forgotten_ = false;
  std::atomic<uint64_t> rejected_ = 0;

  mutable std::mutex mutex_;
  PoolRecord record_;
  PoolSettings settings_;
  TaskCounts counts_;
  std::map<TaskId, std::shared_ptr<Batch>> batches_;  // By the end of their ids.
  std::vector<IdRange> returned_;
  bool executor_terminated_ = false;
  bool terminated_ = false;
  std::vector<std::weak_ptr<std::function<void()>>> termination_waiters_;

  // Last, so that its threads are gone before what they use.
  const std::unique_ptr<ExecutorService> executor_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_POOL_H_
