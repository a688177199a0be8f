// What runs when a future completes, and what it may do there.

#include <memory>
#include <utility>
#include <vector>

#include "spool/thread_pool_executor.h"
#include "spool/when.h"
#include "tests/core/testing.h"

namespace spool {
namespace {

Future<int> HoldAfter(Future<void> start, const std::shared_ptr<int>& resource) {
  co_await start;
  const std::shared_ptr<int> local = resource;  // NOLINT(performance-unnecessary-copy-*)
  co_return *local;
}

TEST(Continuation, ACoroutineCompletesAfterItsLocalsAreGone) {
  const auto resource = std::make_shared<int>(7);
  auto [promise, start] = Promise<void>::Make();
  auto seen = HoldAfter(std::move(start), resource).Then([&](int value) {
    return std::pair(value, resource.use_count());
  });
  promise.SetValue();
  EXPECT_THAT(seen.Get(), testing::Pair(7, 1));
}

TEST(Continuation, NeverWaitsForRoomInItsPool) {
  Gate gate;
  ThreadPoolExecutor pool({.core_threads = 1, .queue_capacity = 1, .on_full = OnFull::kBlock});
  Executor& executor = pool;
  auto last = pool.Submit(gate.Hold()).Then(executor, [](StopReason) { return 1; });
  pool.Execute([] {});
  gate.Open();
  EXPECT_TRUE(last.WaitFor(kPatience));
  pool.ShutdownNow();
  EXPECT_EQ(last.Get(), 1);
}

TEST(Continuation, MayWaitForAnotherAtAnyDepth) {
  auto [promise, chain] = Promise<int>::Make();
  for (int i = 0; i < 100; ++i) {
    chain = chain.Then([](int n) {
      auto [inner, future] = Promise<int>::Make();
      inner.SetValue(n);
      return future.Then([](int m) { return m + 1; }).Get(kPatience);
    });
  }
  promise.SetValue(0);
  EXPECT_EQ(chain.Get(), 100);
}

TEST(Continuation, HasAStopTokenOfItsOwn) {
  ThreadPoolExecutor pool({.core_threads = 1});
  auto stopped = pool.Submit([] {
    this_task::Stop().RequestStop(StopReason::kTimedOut);
    auto [promise, future] = Promise<void>::Make();
    promise.SetValue();
    return future.Then([] { return this_task::Token().StopRequested(); }).Get();
  });
  EXPECT_FALSE(stopped.Get());
}

TEST(Continuation, FindsThePlaceOfACancelledTaskFree) {
  ThreadPoolExecutor pool({.core_threads = 1});
  pool.Pause();
  Future<void> future = pool.Submit([] {});
  size_t queued = 1;
  future.OnDone([&] { queued = pool.Stats().queued; });
  EXPECT_TRUE(future.Cancel());
  EXPECT_EQ(queued, 0);
}

TEST(Continuation, PassesEachEndingOnAsItIs) {
  const auto dropped = [](DropReason reason) {
    auto [promise, future] = Promise<int>::Make();
    promise.Drop(reason);
    return std::move(future);
  };
  EXPECT_EQ(WhenAll(dropped(DropReason::kCancelled), dropped(DropReason::kReturned)).Status(),
            FutureStatus::kCancelled);
  std::vector<Future<int>> inputs;
  inputs.push_back(dropped(DropReason::kDiscarded));
  EXPECT_EQ(WhenAll(std::move(inputs)).Status(), FutureStatus::kDiscarded);

  auto [promise, failed] = Promise<void>::Make();
  promise.SetException(std::make_exception_ptr(CancelledError(DropReason::kCancelled)));
  EXPECT_EQ(failed.Then([] {}).Status(), FutureStatus::kFailed);
}

}  // namespace
}  // namespace spool
