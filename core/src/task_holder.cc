#include "spool/internal/task_holder.h"

#include <array>
#include <atomic>
#include <map>
#include <mutex>

#include "core/src/spin_lock.h"

namespace spool::internal {

namespace {

// The living holders, spread out so that cancellations in different pools seldom meet.
struct alignas(kCacheLine) Shard {
  struct Entry {
    TaskHolder* holder;  // Valid under the lock.
    std::weak_ptr<TaskHolder> weak;
  };

  SpinLock mutex;
  std::map<uint64_t, Entry> holders;
};

Shard& ShardOf(uint64_t id) {
  static auto* const shards = new std::array<Shard, 16>;  // Static pools need it during exit.
  return (*shards)[id % shards->size()];
}

}  // namespace

void Receipt::Withdraw() const {
  if (place == 0) return;
  Shard& shard = ShardOf(holder);
  std::unique_lock lock(shard.mutex);
  const auto found = shard.holders.find(holder);
  if (found == shard.holders.end()) return;
  Task task = found->second.holder->TakeQuietly(place);
  const std::shared_ptr<TaskHolder> pinned = task ? nullptr : found->second.weak.lock();
  lock.unlock();
  task.Drop(DropReason::kCancelled);
  if (pinned != nullptr) pinned->Withdraw(place);
}

void TaskHolder::Register(const std::shared_ptr<TaskHolder>& holder) {
  static std::atomic<uint64_t> last_id{0};
  holder->id_ = ++last_id;
  Shard& shard = ShardOf(holder->id_);
  const std::lock_guard lock(shard.mutex);
  shard.holders.emplace(holder->id_, Shard::Entry{holder.get(), holder});
}

void TaskHolder::Unregister() const {
  Shard& shard = ShardOf(id_);
  const std::lock_guard lock(shard.mutex);
  shard.holders.erase(id_);
}

}  // namespace spool::internal
