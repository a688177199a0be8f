#include "server/engine/id_allocator.h"

#include <algorithm>

#include "spool/task.h"

namespace spool::server {

absl::Status IdAllocator::Open(TaskId stored_limit) {
  next_ = limit_ = std::max<TaskId>(stored_limit, 1);
  return Extend();
}

std::optional<TaskId> IdAllocator::Take(uint32_t count) {
  const std::lock_guard lock(mutex_);
  if (closed_) return std::nullopt;
  if (limit_ - next_ < kBlock / 2 && !extending_) {
    Task extend([this] { Extend().IgnoreError(); });  // After a failure, the next Take asks again.
    extending_ = background_.Offer(extend).admission == Admission::kAccepted;
  }
  if (limit_ - next_ < count) return std::nullopt;
  next_ += count;
  return next_ - count;
}

TaskId IdAllocator::next() const {
  const std::lock_guard lock(mutex_);
  return next_;
}

void IdAllocator::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  if (next_ > 0) recorder_.Post([next = next_](StoreWriter& writer) { writer.SetIdLimit(next); });
}

absl::Status IdAllocator::Extend() {
  std::unique_lock lock(mutex_);
  const TaskId limit = next_ + kBlock;
  lock.unlock();
  absl::Status status =
      recorder_.Commit([limit](StoreWriter& writer) { writer.SetIdLimit(limit); });
  lock.lock();
  if (status.ok()) limit_ = limit;
  extending_ = false;
  return status;
}

}  // namespace spool::server
