#ifndef SPOOL_CORE_SRC_PRIORITY_STORE_H_
#define SPOOL_CORE_SRC_PRIORITY_STORE_H_

#include <cstddef>
#include <cstdint>
#include <map>

#include "core/src/queued_task.h"
#include "core/src/slab.h"

namespace spool::internal {

// Tasks by priority, and in order of arrival within one: a linked list for each priority in use.
// Not thread-safe.
class PriorityStore {
 public:
  size_t size() const { return nodes_.size(); }

  // Returns an id, as Slab describes them.
  uint64_t Push(int priority, Task& task, TimePoint since);

  // False if the id is stale.
  bool Erase(uint64_t id, QueuedTask& erased);

  // The first task of a priority. The store must not be empty.
  struct First {
    int priority;
    uint64_t id;
  };
  First Highest() const { return {lists_.rbegin()->first, lists_.rbegin()->second.first->id}; }
  First Lowest() const { return {lists_.begin()->first, lists_.begin()->second.first->id}; }

  // When the task that has waited longest arrived; the end of time if there is none.
  TimePoint Oldest() const;

 private:
  struct Node;
  struct List {
    Node* first = nullptr;
    Node* last = nullptr;
  };
  using Lists = std::map<int, List>;

  struct Node {
    QueuedTask queued;
    uint64_t id;
    Lists::iterator list;
    Node* previous;
    Node* next;
  };

  Slab<Node> nodes_;
  Lists lists_;
};

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_PRIORITY_STORE_H_
