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
  SpinLock mutex;
  std::map<uint64_t, std::weak_ptr<TaskHolder>> holders;
};

Shard& ShardOf(uint64_t id) {
  static auto* const shards = new std::array<Shard, 16>;  // Static pools need it during exit.
  return (*shards)[id % shards->size()];
}

std::shared_ptr<TaskHolder> Find(uint64_t id) {
  Shard& shard = ShardOf(id);
  const std::lock_guard lock(shard.mutex);
  const auto found = shard.holders.find(id);
  return found == shard.holders.end() ? nullptr : found->second.lock();
}

}  // namespace

void Receipt::Withdraw() const {
  if (place == 0) return;
  if (const std::shared_ptr<TaskHolder> found = Find(holder)) found->Withdraw(place);
}

void TaskHolder::Register(const std::shared_ptr<TaskHolder>& holder) {
  static std::atomic<uint64_t> last_id{0};
  holder->id_ = ++last_id;
  Shard& shard = ShardOf(holder->id_);
  const std::lock_guard lock(shard.mutex);
  shard.holders.emplace(holder->id_, holder);
}

TaskHolder::~TaskHolder() {
  Shard& shard = ShardOf(id_);
  const std::lock_guard lock(shard.mutex);
  shard.holders.erase(id_);
}

}  // namespace spool::internal
