#include "server/engine/pool.h"

#include <utility>

#include "server/engine/batch.h"
#include "server/engine/pool_executor.h"
#include "server/engine/refusal.h"

namespace spool::server {

Pool::Pool(Context& context, const PoolRecord& record, const PoolSettings& settings,
           TaskCounts counts)
    : context_(context),
      name_(record.name),
      recorder_(context.recorder(settings.storage.value())),
      rate_limiter_(std::make_shared<RateLimiter>(context)),
      isolation_(settings.isolation.value()),
      record_(record),
      settings_(settings),
      counts_(counts),
      executor_(MakeExecutor(record.name, settings)) {
  executor_->Pause();
  executor_->NotifyWhenTerminated([this] {
    std::unique_lock lock(mutex_);
    executor_terminated_ = true;
    TerminateIfDone(std::move(lock));
  });
}

PoolRecord Pool::record() const {
  const std::lock_guard lock(mutex_);
  return record_;
}

PoolSettings Pool::settings() const {
  const std::lock_guard lock(mutex_);
  return settings_;
}

PoolInfo Pool::Info() const {
  PoolInfo info{.name = name_};
  {
    const std::lock_guard lock(mutex_);
    info.settings = settings_;
    info.state = terminated_ ? PoolState::kTerminated : record_.state;
    info.paused = record_.paused;
    info.counts = counts_;
  }
  // Read after the state, so that a terminated pool is never shown with threads.
  const PoolStats stats = executor_->Stats();
  info.threads = stats.threads;
  info.largest_threads = stats.largest_threads;
  info.active = stats.active;
  info.queued = stats.queued;
  info.steals = stats.steals;
  info.waiting = waiting_places_.used();
  info.input_bytes = input_budget_.used();
  info.rejected = rejected_;
  return info;
}

absl::Status Pool::ShutDownError() const {
  return Refuse(Reason::kPoolShutDown,
                "pool " + Quoted(name_) + " is shut down: create it again once it has terminated");
}

std::vector<IdRange> Pool::Apply(const PoolRecord& record, const PoolSettings& settings) {
  if (settings != this->settings()) UpdateExecutor(*executor_, settings);
  {
    const std::lock_guard lock(mutex_);
    record_ = record;
    settings_ = settings;
  }
  memory_limit_ = settings.memory_limit.value_or(SIZE_MAX);
  kill_grace_ = settings.kill_grace.value();
  rate_limiter_->SetRate(settings.rate);
  accepting_ = record.state == PoolState::kRunning;
  // This also wakes the submissions that wait for these, to find out about a shutdown or a drain.
  input_budget_.SetLimit(settings.input_budget.value());
  waiting_places_.SetLimit(settings.waiting_capacity.value());

  if (record.state == PoolState::kStopping) return StopTasks();
  // A memory pool works on through a drain, since what it leaves queued is lost.
  if (record.paused || (context_.draining() && recorder_.store().durable())) {
    executor_->Pause();
  } else {
    executor_->Resume();
  }
  if (record.state == PoolState::kShutdown) executor_->Shutdown();
  return {};
}

std::vector<IdRange> Pool::StopTasks() {
  for (Task& task : executor_->ShutdownNow()) task.Drop(DropReason::kReturned);
  for (const auto& batch : Batches()) batch->StopTasks();
  const std::lock_guard lock(mutex_);
  return std::exchange(returned_, {});
}

Subscription Pool::AwaitTermination(std::function<void()> done) {
  auto waiter = std::make_shared<std::function<void()>>(std::move(done));
  std::unique_lock lock(mutex_);
  std::erase_if(termination_waiters_, [](const auto& other) { return other.expired(); });
  termination_waiters_.push_back(waiter);
  TerminateIfDone(std::move(lock));
  return waiter;
}

void Pool::TerminateIfDone(std::unique_lock<std::mutex> lock) {
  // The daemon's stop ends the executor of a running pool too, which does not terminate the pool.
  terminated_ = terminated_ ||
                (executor_terminated_ && batches_.empty() && record_.state != PoolState::kRunning);
  if (!terminated_) return;
  const auto waiters = std::exchange(termination_waiters_, {});
  lock.unlock();
  for (const auto& waiter : waiters) {
    if (const auto done = waiter.lock()) (*done)();
  }
}

void Pool::AddBatch(std::shared_ptr<Batch> batch) {
  const TaskId end = batch->ids().end();
  const std::lock_guard lock(mutex_);
  batches_.emplace_hint(batches_.end(), end, std::move(batch));
}

void Pool::RemoveBatch(const Batch& batch) {
  std::unique_lock lock(mutex_);
  const auto removed = batches_.extract(batch.ids().end());
  TerminateIfDone(std::move(lock));
}

std::shared_ptr<Batch> Pool::BatchFrom(TaskId id) const {
  const std::lock_guard lock(mutex_);
  const auto entry = batches_.upper_bound(id);
  return entry == batches_.end() ? nullptr : entry->second;
}

std::vector<std::shared_ptr<Batch>> Pool::Batches() const {
  std::vector<std::shared_ptr<Batch>> batches;
  const std::lock_guard lock(mutex_);
  batches.reserve(batches_.size());
  for (const auto& [end, batch] : batches_) batches.push_back(batch);
  return batches;
}

void Pool::DropBatches() {
  std::unique_lock lock(mutex_);
  const auto dropped = std::exchange(batches_, {});
  lock.unlock();
}

void Pool::Count(const TaskCounts& stored) {
  const std::lock_guard lock(mutex_);
  counts_ += stored;
}

void Pool::NoteReturned(TaskId id) {
  const std::lock_guard lock(mutex_);
  if (returned_.empty() || returned_.back().end() != id) returned_.push_back({.first = id});
  ++returned_.back().count;
}

}  // namespace spool::server
