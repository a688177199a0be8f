// Futures made of futures. They take their inputs over, and cancelling one leaves those running.

#ifndef SPOOL_WHEN_H_
#define SPOOL_WHEN_H_

#include <atomic>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "spool/future.h"

namespace spool {

namespace internal {

// A future that succeeds once `needed` of the futures that it watches are done, however they end.
class Countdown {
 public:
  explicit Countdown(size_t needed) {
    std::tie(state_->promise, future_) = Promise<size_t>::Make();
    state_->remaining = static_cast<ptrdiff_t>(needed);
    if (needed == 0) state_->promise.SetValue(0);
  }

  template <typename T>
  void Watch(const Future<T>& future) {
    future.OnDone([state = state_, index = watched_++] {
      if (--state->remaining == 0) state->promise.SetValue(index);
    });
  }

  // Its value is the index of the future that completed the count.
  Future<size_t>& future() { return future_; }

 private:
  struct State {
    std::atomic<ptrdiff_t> remaining;
    Promise<size_t> promise;
  };

  std::shared_ptr<State> state_ = std::make_shared<State>();
  Future<size_t> future_;
  size_t watched_ = 0;
};

template <typename T>
auto GetOrMonostate(Future<T>& future) {
  if constexpr (std::is_void_v<T>) {
    future.Get();
    return std::monostate();
  } else {
    return future.Get();
  }
}

}  // namespace internal

// Completes once all are done: with a vector of their results (nothing, for void), or with what Get
// throws on the first of them, in the order given, that did not succeed.
template <typename T>
auto WhenAll(std::vector<Future<T>> futures) {
  internal::Countdown countdown(futures.size());
  for (const Future<T>& future : futures) countdown.Watch(future);
  return countdown.future().Then([futures = std::move(futures)](size_t) mutable {
    if constexpr (std::is_void_v<T>) {
      for (Future<T>& future : futures) future.Get();
    } else {
      std::vector<T> results;
      results.reserve(futures.size());
      for (Future<T>& future : futures) results.push_back(future.Get());
      return results;
    }
  });
}

// As above, with a tuple of the results, in which std::monostate stands for void.
template <typename... T>
auto WhenAll(Future<T>... futures) {
  internal::Countdown countdown(sizeof...(T));
  (countdown.Watch(futures), ...);
  return countdown.future().Then([... futures = std::move(futures)](size_t) mutable {
    return std::tuple<decltype(internal::GetOrMonostate(futures))...>{
        internal::GetOrMonostate(futures)...};
  });
}

template <typename T>
struct FirstDone {
  size_t index;
  std::vector<Future<T>> futures;  // All of them, so that the rest can be awaited or cancelled.
};

// Completes once one is done, however it ended. Throws std::invalid_argument if there is none.
template <typename T>
Future<FirstDone<T>> WhenAny(std::vector<Future<T>> futures) {
  if (futures.empty()) throw std::invalid_argument("WhenAny needs at least one future");
  internal::Countdown countdown(1);
  for (const Future<T>& future : futures) countdown.Watch(future);
  return countdown.future().Then([futures = std::move(futures)](size_t index) mutable {
    return FirstDone<T>{index, std::move(futures)};
  });
}

}  // namespace spool

#endif  // SPOOL_WHEN_H_
