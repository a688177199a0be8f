#include "core/src/priority_store.h"

#include <algorithm>
#include <utility>

namespace spool::internal {

uint64_t PriorityStore::Push(int priority, Task& task, TimePoint since) {
  const auto [id, node] = nodes_.Add();
  const auto list = lists_.try_emplace(priority).first;
  Node* const previous = std::exchange(list->second.last, &node);
  (previous != nullptr ? previous->next : list->second.first) = &node;
  node = {.queued = {std::move(task), since}, .id = id, .list = list, .previous = previous};
  return id;
}

bool PriorityStore::Erase(uint64_t id, QueuedTask& erased) {
  if (nodes_.Find(id) == nullptr) return false;
  Node node = nodes_.Take(id);
  List& list = node.list->second;
  (node.previous != nullptr ? node.previous->next : list.first) = node.next;
  (node.next != nullptr ? node.next->previous : list.last) = node.previous;
  if (list.first == nullptr) lists_.erase(node.list);
  erased = std::move(node.queued);
  return true;
}

TimePoint PriorityStore::Oldest() const {
  TimePoint oldest = TimePoint::max();
  for (const auto& [priority, list] : lists_) oldest = std::min(oldest, list.first->queued.since);
  return oldest;
}

}  // namespace spool::internal
