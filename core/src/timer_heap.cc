#include "core/src/timer_heap.h"

#include <algorithm>

namespace spool::internal {

TimePoint TimerHeap::NextDue() {
  while (!heap_.empty() && tasks_.Find(heap_.front().id) == nullptr) PopEntry();
  return heap_.empty() ? TimePoint::max() : heap_.front().due;
}

std::optional<uint64_t> TimerHeap::PopDue(TimePoint now) {
  if (NextDue() > now || heap_.empty()) return std::nullopt;
  const uint64_t id = heap_.front().id;
  PopEntry();
  return id;
}

std::vector<uint64_t> TimerHeap::Waiting() {
  Sweep();
  std::vector<uint64_t> ids(heap_.size());
  std::ranges::transform(heap_, ids.begin(), &Entry::id);
  return ids;
}

void TimerHeap::PopEntry() {
  std::pop_heap(heap_.begin(), heap_.end(), Later());
  heap_.pop_back();
}

void TimerHeap::Sweep() {
  std::erase_if(heap_, [this](const Entry& entry) { return tasks_.Find(entry.id) == nullptr; });
  heap_.shrink_to_fit();
  std::make_heap(heap_.begin(), heap_.end(), Later());
}

}  // namespace spool::internal
