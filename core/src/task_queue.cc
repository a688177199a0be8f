#include "core/src/task_queue.h"

#include <algorithm>

namespace spool::internal {

void TaskQueue::Interrupt() {
  const std::lock_guard lock(front_mutex_);
  ++pass_;
}

QueuePlace TaskQueue::PushPrioritized(Task& task, Priority priority, TimePoint since) {
  const std::lock_guard lock(front_mutex_);
  const uint64_t id = prioritized_.Push(priority.value, task, since);
  prioritized_size_.store(prioritized_.size(), std::memory_order_relaxed);
  return {id | kPrioritizedBit};
}

bool TaskQueue::ErasePrioritized(uint64_t id, QueuedTask& erased) {
  if (!prioritized_.Erase(id, erased)) return false;
  prioritized_size_.store(prioritized_.size(), std::memory_order_relaxed);
  return true;
}

bool TaskQueue::Pop(QueuedTask& popped) {
  const std::lock_guard lock(front_mutex_);
  return PopNext(popped);
}

bool TaskQueue::PopOldestOfLowestPriority(QueuedTask& popped) {
  const std::lock_guard lock(front_mutex_);
  if (Prioritized() == 0) return PopFifo(popped);
  const PriorityStore::First lowest = prioritized_.Lowest();
  return (lowest.priority > 0 && PopFifo(popped)) || ErasePrioritized(lowest.id, popped);
}

bool TaskQueue::AllOutrank(Priority priority) {
  const std::lock_guard lock(front_mutex_);
  if (Prioritized() > 0 && prioritized_.Lowest().priority <= priority.value) return false;
  return Size() > Prioritized() ? priority.value < 0 : Prioritized() > 0;
}

bool TaskQueue::Erase(QueuePlace place, QueuedTask& erased) {
  const std::lock_guard lock(front_mutex_);
  if ((place.value & kPrioritizedBit) == 0) {
    return fifo_.Erase(place.value, [&](TaskSlot& slot) { slot.Erase(erased); });
  }
  return ErasePrioritized(place.value & ~kPrioritizedBit, erased);
}

TimePoint TaskQueue::Oldest() {
  const std::lock_guard lock(front_mutex_);
  const TaskSlot* const front = fifo_.Front();
  return std::min(front != nullptr ? front->since() : TimePoint::max(), prioritized_.Oldest());
}

}  // namespace spool::internal
