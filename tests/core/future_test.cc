#include <memory>
#include <string>
#include <vector>

#include "spool/completion_queue.h"
#include "spool/thread_pool_executor.h"
#include "spool/when.h"
#include "tests/core/testing.h"

namespace spool {
namespace {

using testing::ElementsAre;
using testing::ThrowsMessage;

int Fail() { throw std::runtime_error("broken"); }

auto IsBroken() { return ThrowsMessage<std::runtime_error>("broken"); }

class FutureTest : public testing::Test {
 protected:
  Gate gate_;
  ThreadPoolExecutor pool_{{.core_threads = 1}};
};

TEST_F(FutureTest, CarriesValuesAndExceptions) {
  Future<int> number = pool_.Submit([] { return 42; });
  EXPECT_EQ(number.Get(), 42);
  EXPECT_EQ(number.Get(), 42);
  EXPECT_FALSE(number.Cancel());
  EXPECT_EQ(number.Status(), FutureStatus::kSucceeded);

  Future<int> failed = pool_.Submit(Fail);
  EXPECT_THAT([&] { failed.Get(); }, IsBroken());
  EXPECT_THAT([&] { failed.Get(); }, IsBroken());
  EXPECT_EQ(failed.Status(), FutureStatus::kFailed);
}

TEST_F(FutureTest, MovesAResultOutOnce) {
  auto future =
      pool_.Submit([owned = std::make_unique<int>(7)]() mutable { return std::move(owned); });
  EXPECT_EQ(*future.Get(), 7);
  EXPECT_THROW(future.Get(), std::logic_error);
  EXPECT_THROW(Future<int>().Get(), std::logic_error);
}

TEST_F(FutureTest, HoldsLargeAndOverAlignedResults) {
  struct alignas(256) Big {
    int value = 5;
  };
  EXPECT_EQ(pool_.Submit([] { return Big(); }).Get().value, 5);
  EXPECT_EQ(pool_.Submit([] { return std::string(100, 'x'); }).Get(), std::string(100, 'x'));
}

TEST_F(FutureTest, ATimeOutLeavesTheTaskAlone) {
  Future<StopReason> future = pool_.Submit(gate_.Hold());
  EXPECT_FALSE(future.WaitFor(Duration::min()));
  EXPECT_THROW(future.Get(0s), TimeoutError);
  EXPECT_THROW(future.Get(2ms), TimeoutError);
  gate_.Open();
  EXPECT_EQ(future.Get(std::chrono::hours::max()), StopReason::kNone);
}

TEST_F(FutureTest, CancellingAQueuedTaskFreesItsPlaceAndMemoryAtOnce) {
  pool_.Pause();
  const auto capture = std::make_shared<int>();
  Future<void> future = pool_.Submit([capture] { ADD_FAILURE(); });
  EXPECT_TRUE(future.Cancel(IfRunning::kLetRun));
  EXPECT_FALSE(future.Cancel());
  EXPECT_EQ(pool_.Stats().queued, 0);
  EXPECT_EQ(capture.use_count(), 1);
  EXPECT_THROW(future.Get(), CancelledError);
}

TEST_F(FutureTest, CancellingARunningTaskAsksItToStopOnlyIfToldTo) {
  for (const IfRunning how : {IfRunning::kRequestStop, IfRunning::kLetRun}) {
    Gate gate;
    Log<StopReason> reasons;
    Future<void> future = pool_.Submit([&](StopToken stop) { reasons.Add(gate.Hold()(stop)); });
    Future<bool> next = pool_.Submit([](StopToken stop) { return stop.StopRequested(); });
    ASSERT_TRUE(gate.Reached());
    EXPECT_TRUE(future.Cancel(how));
    EXPECT_THROW(future.Get(), CancelledError);
    gate.Open();
    EXPECT_FALSE(next.Get());
    EXPECT_THAT(reasons.entries(), ElementsAre(how == IfRunning::kLetRun ? StopReason::kNone
                                                                         : StopReason::kCancelled));
  }
}

TEST_F(FutureTest, EveryWaiterWakes) {
  Future<StopReason> future = pool_.Submit(gate_.Hold());
  std::vector<std::jthread> waiters(4);
  for (auto& waiter : waiters)
    waiter = std::jthread([&] { EXPECT_THROW(future.Get(), CancelledError); });
  ASSERT_TRUE(gate_.Reached());
  future.Cancel();
}

TEST(Future, OutlivesItsPool) {
  Future<void> future;
  std::vector<Task> returned;
  {
    ThreadPoolExecutor pool;
    pool.Pause();
    future = pool.Submit([] { ADD_FAILURE(); });
    returned = pool.ShutdownNow();
  }
  EXPECT_TRUE(future.Cancel());
  returned.at(0).Run();
}

TEST(Future, AnAbandonedPromiseCompletesIt) {
  EXPECT_EQ(Promise<int>::Make().second.Status(), FutureStatus::kPending);
  const Future<int> future = Promise<int>::Make().second;
  EXPECT_EQ(future.Status(), FutureStatus::kDiscarded);
}

TEST(Future, CallbacksRunInOrderAndMayDestroyIt) {
  Log<int> log;
  auto [promise, future] = Promise<void>::Make();
  future.OnDone(log.Adding(1));
  future.OnDone([&owned = future] { owned = {}; });
  future.OnDone(log.Adding(2));
  promise.SetValue();
  EXPECT_THAT(log.entries(), ElementsAre(1, 2));
}

TEST_F(FutureTest, ThenChainsValues) {
  const auto worker = pool_.Submit([] { return std::this_thread::get_id(); }).Get();
  auto [promise, future] = Promise<std::unique_ptr<int>>::Make();
  auto last = future.Then([](std::unique_ptr<int> n) { return *n + 1; })
                  .Then(pool_,
                        [&](int n) {
                          EXPECT_EQ(std::this_thread::get_id(), worker);
                          EXPECT_EQ(n, 2);
                        })
                  .Then([] { return std::string("done"); });
  EXPECT_FALSE(future.Valid());
  promise.SetValue(std::make_unique<int>(1));
  EXPECT_EQ(last.Get(), "done");
}

TEST_F(FutureTest, ThenPassesOnEveryOtherEnding) {
  const auto skipped = [](int) { ADD_FAILURE(); };
  EXPECT_THAT([&] { pool_.Submit(Fail).Then(skipped).Get(); }, IsBroken());
  EXPECT_THAT([&] { pool_.Submit([] {}).Then(Fail).Get(); }, IsBroken());

  auto [promise, future] = Promise<int>::Make();
  Future<void> next = future.Then(skipped);
  promise.Drop(DropReason::kReturned);
  EXPECT_EQ(next.Status(), FutureStatus::kReturned);

  Future<int> done = pool_.Submit([] { return 1; });
  pool_.Shutdown();
  EXPECT_THROW(done.Then(pool_, skipped).Get(), RejectedError);
}

TEST(Future, ACancelledContinuationIsSkipped) {
  auto [promise, future] = Promise<void>::Make();
  Future<void> next = future.Then([] { ADD_FAILURE(); });
  EXPECT_TRUE(next.Cancel());
  promise.SetValue();
}

TEST(Future, ALongChainFitsOnTheStack) {
  auto [promise, future] = Promise<int>::Make();
  for (int i = 0; i < 50'000; ++i) future = future.Then([](int n) { return n + 1; });
  promise.SetValue(0);
  EXPECT_EQ(future.Get(), 50'000);
}

Future<int> Sum(ExecutorService& pool, int count, bool fail) {
  int sum = 0;
  for (int i = 1; i <= count; ++i) sum += co_await pool.Submit([i] { return i; });
  if (fail) co_await pool.Submit(Fail);
  co_return sum;
}

Future<void> Nest(ExecutorService& pool, int& sum) { sum = co_await Sum(pool, 3, false); }

TEST_F(FutureTest, CoAwait) {
  EXPECT_EQ(Sum(pool_, 1000, false).Get(), 500'500);
  EXPECT_THAT([&] { Sum(pool_, 1, true).Get(); }, IsBroken());
  int sum = 0;
  Nest(pool_, sum).Get();
  EXPECT_EQ(sum, 6);
}

TEST_F(FutureTest, WhenAllGathersResultsInOrder) {
  std::vector<Future<int>> futures;
  for (const int n : {1, 2, 3}) futures.push_back(pool_.Submit([n] { return n; }, Priority{n}));
  EXPECT_THAT(WhenAll(std::move(futures)).Get(), ElementsAre(1, 2, 3));
  EXPECT_TRUE(WhenAll(std::vector<Future<void>>()).Done());
  EXPECT_EQ(WhenAll(pool_.Submit([] { return 1; }), pool_.Submit([] {})).Get(),
            std::tuple(1, std::monostate()));
}

TEST_F(FutureTest, WhenAllWaitsForTheRestAfterAFailure) {
  Future<int> failed = pool_.Submit(Fail);
  auto all = WhenAll(std::move(failed), pool_.Submit(gate_.Hold()));
  ASSERT_TRUE(gate_.Reached());
  EXPECT_FALSE(all.Done());
  gate_.Open();
  EXPECT_THAT([&] { all.Get(); }, IsBroken());
}

TEST_F(FutureTest, WhenAnyGivesTheFirstAndTheRest) {
  auto [promise, never] = Promise<int>::Make();
  std::vector<Future<int>> futures;
  futures.push_back(std::move(never));
  futures.push_back(pool_.Submit([] { return 9; }));
  FirstDone<int> first = WhenAny(std::move(futures)).Get();
  EXPECT_EQ(first.futures.at(first.index).Get(), 9);
  EXPECT_TRUE(first.futures[0].Cancel());
  EXPECT_THROW(WhenAny(std::vector<Future<int>>()), std::invalid_argument);
}

TEST_F(FutureTest, ACompletionQueueGoesByOrderOfCompletion) {
  CompletionQueue<int> queue(pool_);
  auto [promise, slow] = Promise<int>::Make();
  queue.Add(std::move(slow));
  EXPECT_FALSE(queue.Poll());
  EXPECT_FALSE(queue.Poll(1ms));
  queue.Submit(Fail);
  EXPECT_THAT([&] { queue.Take().Get(); }, IsBroken());
  EXPECT_EQ(queue.size(), 1);
  promise.SetValue(3);
  EXPECT_EQ(queue.Poll()->Get(), 3);
}

using Tasks = std::vector<std::function<int(StopToken)>>;

auto Returning(int n) {
  return [n](StopToken) { return n; };
}
int Failing(StopToken) { return Fail(); }
int Endless(StopToken stop) { return stop.SleepFor(kForever) ? 1 : 0; }

TEST_F(FutureTest, InvokeAllReturnsDoneFuturesInOrder) {
  const Tasks tasks = {Returning(1), Failing, Returning(3)};
  std::vector<Future<int>> futures = pool_.InvokeAll(tasks);
  ASSERT_EQ(futures.size(), 3);
  EXPECT_EQ(futures[1].Status(), FutureStatus::kFailed);
  EXPECT_EQ(futures[0].Get(0s) + futures[2].Get(0s), 4);
  EXPECT_TRUE(tasks[0]) << "an lvalue is copied";
  EXPECT_TRUE(pool_.InvokeAll(Tasks()).empty());
}

TEST_F(FutureTest, InvokeAllCancelsWhatMissesTheTimeOut) {
  for (const Duration timeout : {0ms, 5ms}) {
    const auto futures = pool_.InvokeAll(Tasks{Endless, Returning(2)}, timeout);
    ASSERT_EQ(futures.size(), 2);
    for (const Future<int>& future : futures) EXPECT_EQ(future.Status(), FutureStatus::kCancelled);
  }
}

TEST(InvokeAll, CancelsTheRestWhenOneIsRejected) {
  ThreadPoolExecutor pool({.core_threads = 1, .queue_capacity = 1});
  EXPECT_THROW(pool.InvokeAll(Tasks{Endless, Endless, Endless}), RejectedError);
  EXPECT_TRUE(Settles(pool, 1, 0, 0));
}

TEST(InvokeAny, ReturnsTheFirstSuccessAndCancelsTheRest) {
  ThreadPoolExecutor pool({.core_threads = 3});
  EXPECT_EQ(pool.InvokeAny(Tasks{Endless, Failing, Returning(7)}), 7);
  EXPECT_TRUE(Settles(pool, 3, 0, 0));
}

TEST_F(FutureTest, InvokeAnyThrowsIfNoneSucceedsInTime) {
  EXPECT_THAT([&] { pool_.InvokeAny(Tasks{Failing, Failing}); }, IsBroken());
  EXPECT_THROW(pool_.InvokeAny(Tasks{Failing, Endless}, 5ms), TimeoutError);
  EXPECT_THROW(pool_.InvokeAny(Tasks{Endless}, 0ms), TimeoutError);
  EXPECT_THROW(pool_.InvokeAny(Tasks()), std::invalid_argument);
}

TEST_F(FutureTest, CancelReachesATaskThatWasSubmittedAsTheCallable) {
  Log<StopReason> seen;
  Future<void> future = pool_.Submit(Task([&](StopToken stop) { seen.Add(gate_.Hold()(stop)); }));
  ASSERT_TRUE(gate_.Reached());
  future.Cancel();
  EXPECT_THAT(seen.Await(1), ElementsAre(StopReason::kCancelled));
  EXPECT_TRUE(Settles(pool_, 1, 0, 0));
}

TEST_F(FutureTest, AnEmptyTaskIsRefused) {
  EXPECT_THROW(pool_.Submit(Task()), std::invalid_argument);
  EXPECT_THROW(Task()(), std::invalid_argument);
}

TEST_F(FutureTest, TheTimeOutOfAnInvokeCoversWaitingForRoom) {
  pool_.Update({.core_threads = 1, .queue_capacity = 1, .on_full = OnFull::kBlock});
  pool_.Pause();
  const std::vector<int (*)()> functions(3, &Fail);
  EXPECT_THAT(pool_.InvokeAll(functions, 5ms),
              testing::Each(testing::Property(&Future<int>::Status, FutureStatus::kCancelled)));
  pool_.Execute([] {});
  EXPECT_THROW(pool_.InvokeAny(std::vector{&Fail}, 5ms), TimeoutError);
}

}  // namespace
}  // namespace spool
