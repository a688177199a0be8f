#ifndef SPOOL_COMPLETION_QUEUE_H_
#define SPOOL_COMPLETION_QUEUE_H_

#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>

#include "spool/duration.h"
#include "spool/executor.h"
#include "spool/future.h"

namespace spool {

// Hands out futures in the order in which they complete, however they end: the JDK's
// ExecutorCompletionService. Thread-safe. Destroying it leaves the tasks running.
template <typename T>
class CompletionQueue {
 public:
  explicit CompletionQueue(ExecutorService& executor) : executor_(executor) {}
  CompletionQueue(const CompletionQueue&) = delete;
  CompletionQueue& operator=(const CompletionQueue&) = delete;

  template <Runnable F>
  void Submit(F&& function) {
    Add(executor_.Submit(std::forward<F>(function)));
  }

  // Takes a future from anywhere.
  void Add(Future<T> future) {
    if (!future.Valid()) throw std::invalid_argument("the future is empty");
    std::unique_lock lock(state_->mutex);
    const auto added = state_->pending.insert(state_->pending.end(), std::move(future));
    lock.unlock();
    added->OnDone([state = state_, added] {
      std::unique_lock relock(state->mutex);
      state->done.splice(state->done.end(), state->pending, added);
      state->arrival = nullptr;
      Promise<void> announce = std::move(state->announce);
      relock.unlock();
      announce.SetValue();
    });
  }

  // Waits for a future to complete, even if none has been added yet.
  Future<T> Take() { return *Poll(kForever); }

  // Nothing if the time ran out first.
  std::optional<Future<T>> Poll(Duration timeout = {}) {
    const TimePoint deadline = Deadline(timeout);
    std::unique_lock lock(state_->mutex);
    while (state_->done.empty()) {
      const std::shared_ptr<const Future<void>> arrival = state_->NextArrival();
      lock.unlock();
      if (!arrival->WaitUntil(deadline)) return std::nullopt;
      lock.lock();
    }
    Future<T> future = std::move(state_->done.front());
    state_->done.pop_front();
    return future;
  }

  // The futures that have been added and not taken, complete or not.
  size_t size() const {
    const std::lock_guard lock(state_->mutex);
    return state_->pending.size() + state_->done.size();
  }

 private:
  struct State {
    // Takers wait on a future, so that a fork/join worker gets a spare thread to stand in for it.
    std::shared_ptr<const Future<void>> NextArrival() {
      if (arrival == nullptr) {
        auto next = std::make_shared<Future<void>>();
        std::tie(announce, *next) = Promise<void>::Make();
        arrival = std::move(next);
      }
      return arrival;
    }

    std::mutex mutex;
    std::list<Future<T>> pending, done;
    std::shared_ptr<const Future<void>> arrival;
    Promise<void> announce;
  };

  ExecutorService& executor_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace spool

#endif  // SPOOL_COMPLETION_QUEUE_H_
