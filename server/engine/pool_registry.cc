#include "server/engine/pool_registry.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/engine/batch.h"
#include "server/engine/limits.h"
#include "server/engine/pool_executor.h"
#include "server/engine/refusal.h"
#include "server/status_macros.h"
#include "spdlog/spdlog.h"

namespace spool::server {

namespace {

absl::Status CheckFixedSettings(const PoolSettings& before, const PoolSettings& after) {
  if (SameFixedSettings(before, after)) return absl::OkStatus();
  return Refuse(Reason::kInvalid,
                "a pool's kind, preset, async mode, storage and isolation cannot change: create "
                "another pool");
}

absl::StatusOr<PoolInfo> InfoOf(absl::StatusOr<PoolRegistry::Stopped> changed) {
  if (!changed.ok()) return changed.status();
  return std::move(changed->pool);
}

void Stop(PoolRecord& record) { record.state = PoolState::kStopping; }

}  // namespace

PoolRegistry::~PoolRegistry() {
  for (const auto& [name, pool] : pools_) retired_.push_back(pool);
  for (const auto& pool : retired_) {
    pool->executor().ShutdownNow();
    pool->executor().AwaitTermination(kForever);
    pool->DropBatches();
  }
}

absl::Status PoolRegistry::Restore(const std::vector<PoolRecord>& records) {
  for (const PoolRecord& record : records) SPOOL_RETURN_IF_ERROR(RestorePool(record));
  // A task may come after one of any pool, so this waits until all of them are back.
  for (const auto& pool : All()) {
    for (const auto& batch : pool->Batches()) SPOOL_RETURN_IF_ERROR(batch->ResumeDependencies());
  }
  return absl::OkStatus();
}

absl::Status PoolRegistry::RestorePool(const PoolRecord& record) {
  const auto settings = CheckAndResolve(record.settings);
  if (!settings.ok()) return settings.status();
  Store& store = context_.recorder(settings->storage.value()).store();
  const auto counts = store.ReadCounts(record.name);
  if (!counts.ok()) return counts.status();

  const auto pool = std::make_shared<Pool>(context_, record, *settings, *counts);
  Replace(record.name, pool);
  size_t unfinished = 0;
  const auto restore = [&](Store::UnfinishedBatch stored) {
    const BatchHeader& header = stored.header;
    unfinished += header.count - stored.outcomes.size();
    const auto body = std::make_shared<const BatchBody>(std::move(stored.body));
    std::shared_ptr<Dependencies> dependencies;
    if (header.options.has_dependencies) {
      dependencies =
          std::make_shared<Dependencies>(*this, body->after, header.options.after_any_outcome);
    }
    Batch::Restore(pool,
                   {.header = header,
                    .body = body,
                    .input_bytes = pool->input_budget().Force(body->inputs.data().size()),
                    .type = context_.FindType(header.type).value_or(nullptr),
                    .dependencies = dependencies},
                   stored);
  };
  SPOOL_RETURN_IF_ERROR(store.ForEachUnfinished(record.name, restore));
  if (unfinished > 0) spdlog::info("pool {}: resuming {} stored tasks", record.name, unfinished);
  pool->Apply(record, *settings);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Pool>> PoolRegistry::Find(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  if (const auto entry = pools_.find(name); entry != pools_.end()) return entry->second;
  std::vector<std::string> known;
  known.reserve(pools_.size());
  for (const auto& entry : pools_) known.push_back(entry.first);
  return Refuse(Reason::kUnknownPool, absl::StrCat("there is no pool ", Quoted(name),
                                                   "; the pools are: ", Listed(known)));
}

std::vector<std::shared_ptr<Pool>> PoolRegistry::All() const {
  std::vector<std::shared_ptr<Pool>> all;
  const std::lock_guard lock(mutex_);
  all.reserve(pools_.size());
  for (const auto& [name, pool] : pools_) all.push_back(pool);
  return all;
}

std::vector<PoolInfo> PoolRegistry::List() const {
  std::vector<PoolInfo> infos;
  for (const auto& pool : All()) infos.push_back(pool->Info());
  return infos;
}

absl::StatusOr<PoolInfo> PoolRegistry::Create(const std::string& name,
                                              const PoolSettings& settings) {
  SPOOL_RETURN_IF_ERROR(CheckName("pool", name));
  const auto resolved = CheckAndResolve(settings);
  if (!resolved.ok()) return resolved.status();

  const std::lock_guard lock(change_mutex_);
  SPOOL_RETURN_IF_ERROR(context_.CheckNotDraining());
  if (const auto existing = Find(name); existing.ok()) {
    PoolInfo info = (*existing)->Info();
    if (info.state == PoolState::kRunning && info.settings == *resolved) return info;
    if (info.state != PoolState::kTerminated) {
      return absl::AlreadyExistsError(
          absl::StrCat("pool ", Quoted(name),
                       info.state == PoolState::kRunning
                           ? " exists with other settings: update it, or choose another name"
                           : " is still shutting down: await its termination first"));
    }
  } else if (All().size() >= kMaxPools) {
    return Refuse(Reason::kTooLarge,
                  absl::StrCat("there may be at most ", kMaxPools, " pools: delete some"));
  }

  const PoolRecord record{.name = name, .settings = settings};
  SPOOL_RETURN_IF_ERROR(context_.recorder(Storage::kDisk).Commit([&](StoreWriter& writer) {
    writer.ErasePool(name);
    writer.PutPool(record);
  }));
  const auto pool = std::make_shared<Pool>(context_, record, *resolved, TaskCounts());
  pool->Apply(record, *resolved);
  Replace(name, pool);
  spdlog::info("pool {}: created", name);
  return pool->Info();
}

absl::StatusOr<PoolInfo> PoolRegistry::Update(const std::string& name,
                                              const std::function<void(PoolSettings&)>& edit) {
  return InfoOf(Change(name, [&](PoolRecord& record) { edit(record.settings); }));
}

absl::StatusOr<PoolInfo> PoolRegistry::SetPaused(const std::string& name, bool paused) {
  return InfoOf(Change(name, [&](PoolRecord& record) { record.paused = paused; }));
}

absl::StatusOr<PoolInfo> PoolRegistry::Shutdown(const std::string& name) {
  return InfoOf(Change(name, [](PoolRecord& record) {
    record.state = std::max(record.state, PoolState::kShutdown);
  }));
}

absl::StatusOr<PoolRegistry::Stopped> PoolRegistry::ShutdownNow(const std::string& name) {
  return Change(name, Stop);
}

absl::Status PoolRegistry::Delete(const std::string& name, bool force) {
  const std::lock_guard lock(change_mutex_);
  const auto found = Find(name);
  if (!found.ok()) return found.status();
  Pool& pool = **found;
  if (pool.Info().state != PoolState::kTerminated) {
    if (!force) {
      return absl::FailedPreconditionError(absl::StrCat(
          "pool ", Quoted(name), " has not terminated: shut it down and await it, or use force"));
    }
    if (const auto stopped = ChangeLocked(pool, Stop); !stopped.ok()) return stopped.status();
  }

  // The record goes last, so that a crash on the way leaves a pool that can be deleted again. An
  // earlier pool of this name may have left results in the other store.
  pool.Forget();
  // Dependants in other pools are ended now, and so stored no later than their cause is erased.
  for (const auto& batch : pool.Batches()) batch->DismissWatchers();
  for (const Storage storage : kStorages) {
    SPOOL_RETURN_IF_ERROR(context_.recorder(storage).CommitInSteps(
        [&](StoreWriter& writer) { return writer.EraseBatches(name, std::nullopt); }));
  }
  SPOOL_RETURN_IF_ERROR(context_.recorder(Storage::kDisk).Commit([&](StoreWriter& writer) {
    writer.ErasePool(name);
  }));
  Replace(name, nullptr);
  spdlog::info("pool {}: deleted", name);
  return hooks_.on_delete(name);
}

void PoolRegistry::PluginsChanged() {
  for (const auto& pool : All()) {
    for (const auto& batch : pool->Batches()) batch->LookForPlugin();
  }
}

void PoolRegistry::Drain() {
  const std::lock_guard lock(change_mutex_);
  for (const auto& pool : All()) pool->Apply(pool->record(), pool->settings());
}

void PoolRegistry::DestroyRetired() {
  std::vector<std::shared_ptr<Pool>> unused;
  const std::lock_guard lock(mutex_);
  for (auto& pool : retired_) {
    if (pool.use_count() == 1) unused.push_back(std::move(pool));
  }
  std::erase(retired_, nullptr);
}

bool PoolRegistry::Interrupt(TimePoint deadline) {
  std::vector<std::shared_ptr<Pool>> pools = All();
  {
    const std::lock_guard lock(mutex_);
    pools.insert(pools.end(), retired_.begin(), retired_.end());
  }
  for (const auto& pool : pools) pool->executor().ShutdownNow();
  return std::all_of(pools.begin(), pools.end(), [&](const auto& pool) {
    return pool->executor().AwaitTermination(deadline - std::chrono::steady_clock::now());
  });
}

absl::StatusOr<PoolRegistry::Stopped> PoolRegistry::Change(const std::string& name,
                                                           const Edit& edit) {
  const std::lock_guard lock(change_mutex_);
  const auto pool = Find(name);
  if (!pool.ok()) return pool.status();
  return ChangeLocked(**pool, edit);
}

absl::StatusOr<PoolRegistry::Stopped> PoolRegistry::ChangeLocked(Pool& pool, const Edit& edit) {
  PoolRecord record = pool.record();
  edit(record);
  const auto settings = CheckAndResolve(record.settings);
  if (!settings.ok()) return settings.status();
  SPOOL_RETURN_IF_ERROR(CheckFixedSettings(pool.settings(), *settings));
  SPOOL_RETURN_IF_ERROR(context_.recorder(Storage::kDisk).Commit([&](StoreWriter& writer) {
    writer.PutPool(record);
  }));

  const bool was_accepting = pool.accepting();
  std::vector<IdRange> returned = pool.Apply(record, *settings);
  if (was_accepting && !pool.accepting()) {
    spdlog::info("pool {}: shutting down", pool.name());
    hooks_.on_shutdown(pool.name());
  }
  // The stored state already keeps these tasks from running; this lets the answer count them.
  if (record.state == PoolState::kStopping) pool.recorder().Flush().IgnoreError();
  return Stopped{pool.Info(), std::move(returned)};
}

absl::StatusOr<PoolSettings> PoolRegistry::CheckAndResolve(const PoolSettings& settings) const {
  auto resolved = Resolve(settings, context_.machine());
  if (!resolved.ok()) return resolved;
  SPOOL_RETURN_IF_ERROR(CheckExecutorSettings(*resolved));
  return resolved;
}

void PoolRegistry::Replace(const std::string& name, std::shared_ptr<Pool> pool) {
  const std::lock_guard lock(mutex_);
  if (auto old = pools_.extract(name)) retired_.push_back(std::move(old.mapped()));
  if (pool) pools_.emplace(name, std::move(pool));
}

}  // namespace spool::server
