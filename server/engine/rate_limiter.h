// Spaces out the starts of a pool's tasks. The limit is applied as a worker takes a task, so it
// also slows tasks that were queued before it was set, and a pause saves up no burst. A task that
// comes too soon waits here, and is sent back to the queue when its turn is near.

#ifndef SPOOL_SERVER_ENGINE_RATE_LIMITER_H_
#define SPOOL_SERVER_ENGINE_RATE_LIMITER_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "server/engine/context.h"
#include "server/engine/task.h"
#include "spool/timer_queue.h"

namespace spool::server {

class RateLimiter : public std::enable_shared_from_this<RateLimiter> {
 public:
  // Higher priorities go first, and then lower ids.
  struct Rank {
    int32_t priority = 0;
    TaskId id = 0;

    bool operator<(const Rank& other) const {
      return std::pair(other.priority, id) < std::pair(priority, other.id);
    }
  };

  explicit RateLimiter(Context& context) : context_(context) {}

  // Starts a second; empty for no limit.
  void SetRate(std::optional<double> rate);
  bool limited() const { return limited_.load(std::memory_order_relaxed); }

  // Whether tasks are waiting for their turn.
  bool backed_up();

  // True if the task may start now. If not, `requeue` is called later, on the timer thread, and the
  // task must ask again when a worker next takes it.
  bool TryStart(Rank task, std::function<void()> requeue);

  // A task that was told to wait will not ask again.
  void Forget(Rank task);

 private:
  void Requeue();

  // These need the mutex.
  double Capacity() const;
  void Refill();
  void Arm();

  Context& context_;
  std::atomic<bool> limited_ = false;

  std::mutex mutex_;
  std::optional<double> rate_;
  double tokens_ = 0;
  TimePoint refilled_;
  std::map<Rank, std::function<void()>> waiting_;
  std::set<Rank> requeued_;  // Each has a token set aside.
  TimerId timer_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_RATE_LIMITER_H_
