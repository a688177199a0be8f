// A first-come line of those who wait for the same room. Only the first asks to be told when there
// is some, so a freed place wakes one submission however many are held, and none is starved.

#ifndef SPOOL_SERVER_ENGINE_TURNSTILE_H_
#define SPOOL_SERVER_ENGINE_TURNSTILE_H_

#include <functional>
#include <list>
#include <mutex>
#include <utility>

namespace spool::server {

class Turnstile {
 public:
  // A place in one line at a time, given up when it is destroyed. For one thread at a time.
  class Place {
   public:
    Place() = default;
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;
    ~Place() { Leave(); }

    // Joins `line`, unless it is there already. True if it is the first; if not, `on_turn`, which
    // must not block, is called when it is.
    bool Reach(Turnstile& line, std::function<void()> on_turn) {
      if (line_ != &line) Leave();
      const std::lock_guard lock(line.mutex_);
      if (std::exchange(line_, &line) == nullptr) {
        entry_ = line.waiting_.insert(line.waiting_.end(), std::move(on_turn));
      }
      return entry_ == line.waiting_.begin();
    }

    void Leave() {
      if (line_ == nullptr) return;
      Turnstile& line = *std::exchange(line_, nullptr);
      std::unique_lock lock(line.mutex_);
      const bool was_first = entry_ == line.waiting_.begin();
      line.waiting_.erase(entry_);
      if (!was_first || line.waiting_.empty()) return;
      const std::function<void()> next = line.waiting_.front();
      lock.unlock();
      next();
    }

   private:
    Turnstile* line_ = nullptr;
    std::list<std::function<void()>>::iterator entry_;
  };

 private:
  std::mutex mutex_;
  std::list<std::function<void()>> waiting_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_TURNSTILE_H_
