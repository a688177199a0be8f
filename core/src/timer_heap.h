#ifndef SPOOL_CORE_SRC_TIMER_HEAP_H_
#define SPOOL_CORE_SRC_TIMER_HEAP_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "core/src/slab.h"
#include "spool/duration.h"
#include "spool/task.h"

namespace spool::internal {

// Tasks in order of their due times, and of arrival at equal times. Not thread-safe.
//
// Taking a task out frees it at once but leaves its 16-byte heap entry, to be skipped or swept
// later. That makes a cancellation, the usual end of a timer, cost amortized constant time.
class TimerHeap {
 public:
  // The tasks that have been pushed and not taken.
  size_t size() const { return tasks_.size(); }

  // Returns an id, as Slab describes them.
  uint64_t Push(TimePoint due, Task&& task) {
    const auto [id, slot] = tasks_.Add();
    size_t hole = heap_.size();
    heap_.emplace_back();
    // The newest entry goes behind those that are due at the same time.
    for (; hole > 0 && due < heap_[Parent(hole)].due; hole = Parent(hole))
      heap_[hole] = heap_[Parent(hole)];
    heap_[hole] = {due, id};
    slot = std::move(task);
    return id;
  }

  // Empty if the id is stale.
  Task Take(uint64_t id) {
    if (heap_.size() > 8 * tasks_.size() + 256) [[unlikely]]
      Sweep();
    return tasks_.Find(id) != nullptr ? tasks_.Take(id) : Task();
  }

  // When the first task is due; the end of time if there is none.
  TimePoint NextDue();

  // Takes the first task out of the order if it is due by `now`. It stays here until Take.
  std::optional<uint64_t> PopDue(TimePoint now);

  // The ids of the tasks that are still in the order.
  std::vector<uint64_t> Waiting();

 private:
  struct Entry {
    TimePoint due;
    uint64_t id;
  };

  // With this many children to a node, a new entry seldom has to move up.
  static constexpr size_t kArity = 8;
  static size_t Parent(size_t index) { return (index - 1) / kArity; }

  void SiftDown(size_t index);
  void PopEntry();
  void Sweep();

  Slab<Task> tasks_;
  std::vector<Entry> heap_;
};

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_TIMER_HEAP_H_
