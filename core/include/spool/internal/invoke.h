// ExecutorService::InvokeAll and InvokeAny.

#ifndef SPOOL_INTERNAL_INVOKE_H_
#define SPOOL_INTERNAL_INVOKE_H_

#include <atomic>
#include <cstddef>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include "spool/duration.h"
#include "spool/future.h"

namespace spool::internal {

template <typename Functions>
using ElementResult = ResultOf<decltype(*std::begin(std::declval<Functions&>()))>;

// Copies the function out of a range that is an lvalue, and moves it out of one that is not.
template <typename Functions, typename F>
decltype(auto) ForwardElement(F& function) {
  if constexpr (std::is_lvalue_reference_v<Functions>) {
    return function;
  } else {
    return std::move(function);
  }
}

// Cancels what is unfinished when a scope ends.
template <typename T>
class CancelGuard {
 public:
  explicit CancelGuard(std::vector<Future<T>>& futures) : futures_(futures) {}
  CancelGuard(const CancelGuard&) = delete;
  CancelGuard& operator=(const CancelGuard&) = delete;

  // Last first, or stopping a running task would free its worker to start a queued one.
  ~CancelGuard() {
    for (auto future = futures_.rbegin(); future != futures_.rend(); ++future) {
      if (future->Valid() && !future->Done()) future->Cancel();
    }
  }

 private:
  std::vector<Future<T>>& futures_;
};

// Whether there is time left. Reads the clock only if there is a deadline.
inline bool InTime(TimePoint deadline) {
  return deadline == TimePoint::max() || std::chrono::steady_clock::now() < deadline;
}

// Submit, but the future is cancelled if the pool has no room by `deadline`.
template <typename Service, typename F>
Future<ResultOf<F>> SubmitBy(Service& service, F&& function, TimePoint deadline) {
  auto [task, future] = Package(std::forward<F>(function));
  const Receipt receipt = service.AdmitBy(task, deadline);
  task.Drop(DropReason::kCancelled);
  return {std::move(future), receipt};
}

template <typename Service, typename Functions, typename T = ElementResult<Functions>>
std::vector<Future<T>> InvokeAll(Service& service, Functions&& functions, TimePoint deadline) {
  std::vector<Future<T>> futures;
  futures.reserve(std::size(functions));
  {
    const CancelGuard<T> guard(futures);
    for (auto&& function : functions) {
      if (InTime(deadline)) {
        futures.push_back(SubmitBy(service, ForwardElement<Functions>(function), deadline));
      } else {
        auto [promise, future] = Promise<T>::Make();
        promise.Drop(DropReason::kCancelled);
        futures.push_back(std::move(future));
      }
    }
    // The last is likely to finish last, so waiting for it first saves sleeping for the others.
    for (auto future = futures.rbegin(); future != futures.rend(); ++future) {
      if (!future->WaitUntil(deadline)) break;
    }
  }
  return futures;
}

template <typename Service, typename Functions, typename T = ElementResult<Functions>>
T InvokeAny(Service& service, Functions&& functions, TimePoint deadline) {
  if (std::empty(functions)) throw std::invalid_argument("InvokeAny needs at least one task");
  struct Race {
    std::vector<Future<T>> futures;  // Never reallocated: the callbacks point into it.
    std::atomic<size_t> unfinished;
    std::atomic_flag decided;
    Promise<Future<T>*> winner;
  };
  auto [promise, winner] = Promise<Future<T>*>::Make();
  const auto race = std::make_shared<Race>();
  race->futures.reserve(std::size(functions));
  race->unfinished = std::size(functions);
  race->winner = std::move(promise);

  const CancelGuard<T> guard(race->futures);
  for (auto&& function : functions) {
    if (winner.Done() || !InTime(deadline)) break;
    Future<T>& future = race->futures.emplace_back(
        SubmitBy(service, ForwardElement<Functions>(function), deadline));
    if (future.Status() == FutureStatus::kCancelled && !InTime(deadline)) break;
    future.OnDone([race, &future] {
      const bool wins = future.Status() == FutureStatus::kSucceeded || --race->unfinished == 0;
      if (wins && !race->decided.test_and_set()) race->winner.SetValue(&future);
    });
  }
  if (!winner.WaitUntil(deadline)) throw TimeoutError();
  return Future<T>(std::move(*winner.Get())).Get();
}

}  // namespace spool::internal

#endif  // SPOOL_INTERNAL_INVOKE_H_
