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

void TimerHeap::SiftDown(size_t index) {
  const auto earlier = [](const Entry& a, const Entry& b) {
    return a.due != b.due ? a.due < b.due : Slab<Task>::Older(a.id, b.id);
  };
  for (size_t first; (first = index * kArity + 1) < heap_.size();) {
    Entry* const children = &heap_[first];
    Entry* const child =
        std::min_element(children, children + std::min(kArity, heap_.size() - first), earlier);
    if (!earlier(*child, heap_[index])) return;
    std::swap(*child, heap_[index]);
    index = child - heap_.data();
  }
}

void TimerHeap::PopEntry() {
  heap_.front() = heap_.back();
  heap_.pop_back();
  SiftDown(0);
}

void TimerHeap::Sweep() {
  std::erase_if(heap_, [this](const Entry& entry) { return tasks_.Find(entry.id) == nullptr; });
  heap_.shrink_to_fit();
  for (size_t index = heap_.size() / kArity + 1; index-- > 0;) SiftDown(index);
}

}  // namespace spool::internal
