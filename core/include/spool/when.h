// Futures made of futures. They take their inputs over, and cancelling one leaves those running.

#ifndef SPOOL_WHEN_H_
#define SPOOL_WHEN_H_

#include <algorithm>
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

template <typename T, typename Result>
bool PassOnFirstFailure(std::vector<Future<T>>& inputs, Promise<Result>& promise) {
  return std::ranges::any_of(inputs, [&](auto& input) { return PassOnFailure(input, promise); });
}

template <typename... T, typename Result>
bool PassOnFirstFailure(std::tuple<Future<T>...>& inputs, Promise<Result>& promise) {
  return std::apply([&](auto&... input) { return (PassOnFailure(input, promise) || ...); }, inputs);
}

// The future of `collect(inputs)`, once `countdown` has seen them all, if they all succeeded.
template <typename Inputs, typename Collect>
auto Gather(Countdown& countdown, Inputs inputs, Collect collect) {
  auto ends = Promise<std::invoke_result_t<Collect, Inputs>>::Make();
  countdown.future().OnDone(
      [inputs = std::move(inputs), promise = std::move(ends.first), collect]() mutable {
        if (PassOnFirstFailure(inputs, promise)) return;
        auto apply = [&] { return collect(std::move(inputs)); };
        promise.Fulfil(apply);
      });
  return std::move(ends.second);
}

}  // namespace internal

// Completes once all are done: with a vector of their results (nothing, for void), or in the same
// way as the first of them, in the order given, that did not succeed.
template <typename T>
auto WhenAll(std::vector<Future<T>> futures) {
  internal::Countdown countdown(futures.size());
  for (const Future<T>& future : futures) countdown.Watch(future);
  return internal::Gather(countdown, std::move(futures),
                          []([[maybe_unused]] std::vector<Future<T>> done) {
                            if constexpr (!std::is_void_v<T>) {
                              std::vector<T> results;
                              results.reserve(done.size());
                              for (Future<T>& future : done) results.push_back(future.Get());
                              return results;
                            }
                          });
}

// As above, with a tuple of the results, in which std::monostate stands for void.
template <typename... T>
auto WhenAll(Future<T>... futures) {
  using Inputs = std::tuple<Future<T>...>;
  using Results = std::tuple<decltype(internal::GetOrMonostate(futures))...>;
  internal::Countdown countdown(sizeof...(T));
  (countdown.Watch(futures), ...);
  return internal::Gather(countdown, Inputs(std::move(futures)...), [](Inputs done) {
    return std::apply([](auto&... one) { return Results{internal::GetOrMonostate(one)...}; }, done);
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
