// A pool's changes of state, for those who watch it. Publishing never waits for a watcher: each has
// a bounded backlog, and one that overflows it loses changes and is told how many.

#ifndef SPOOL_SERVER_ENGINE_CHANGE_FEED_H_
#define SPOOL_SERVER_ENGINE_CHANGE_FEED_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "server/engine/task.h"
#include "server/engine/wall_clock.h"

namespace spool::server {

struct TaskChange {
  TaskId id = 0;
  std::string type;
  TaskState state = TaskState::kQueued;
  WallTime time;
  std::string error;
};

class ChangeBacklog {
 public:
  struct Page {
    std::vector<TaskChange> changes;
    uint64_t missed = 0;  // After those.

    bool empty() const { return changes.empty() && missed == 0; }
  };

  // `wake` is called when something arrives after a Take that found nothing. It is called with
  // locks held, so it may only hand work to another thread.
  explicit ChangeBacklog(std::function<void()> wake) : wake_(std::move(wake)) {}

  // The oldest changes, as many as fit a message.
  Page Take();

 private:
  friend class ChangeFeed;
  void Add(const TaskChange& change);

  const std::function<void()> wake_;

  std::mutex mutex_;
  std::deque<TaskChange> changes_;
  size_t bytes_ = 0;
  uint64_t missed_ = 0;
  bool awaited_ = false;
};

class ChangeFeed {
 public:
  // Until the backlog is destroyed.
  void Subscribe(const std::shared_ptr<ChangeBacklog>& backlog);

  // Ask first, and a pool that nobody watches pays one load.
  bool watched() const { return watched_.load(std::memory_order_relaxed); }
  void Publish(const TaskChange& change);

 private:
  std::atomic<bool> watched_ = false;

  std::mutex mutex_;
  std::vector<std::weak_ptr<ChangeBacklog>> backlogs_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_CHANGE_FEED_H_
