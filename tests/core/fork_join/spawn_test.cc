// Spawn, async mode and the parallel loops.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <cstdint>
#include <latch>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

#include "spool/fork_join_pool.h"
#include "tests/core/fork_join/trees.h"

namespace spool {
namespace {

using testing::Each;
using testing::ElementsAre;

using SpawnTest = PoolShapeTest;
INSTANTIATE_TEST_SUITE_P(, SpawnTest, PoolShapeTest::Shapes(1, 4), PoolShapeTest::Name);

TEST_P(SpawnTest, GetHelpsAndNeedsNoExtraThreads) {
  EXPECT_EQ(pool_.Invoke([] { return SpawnFib(20); }), 6765);
  EXPECT_LE(pool_.Stats().largest_threads, parallelism_);
}

TEST_P(SpawnTest, VeryWideTreeNeedsNoRoomInTheQueue) {
  constexpr int kWidth = kDefaultQueueCapacity + 1;
  const auto wide = [] {
    std::vector<Future<int>> futures(kWidth);
    for (Future<int>& future : futures) future = Spawn([] { return 1; });
    int sum = 0;
    for (Future<int>& future : futures) sum += future.Get();
    return sum;
  };
  EXPECT_EQ(pool_.Invoke(wide), kWidth);
}

TEST_P(SpawnTest, TasksMayWaitForTheirSiblings) {
  const auto chain = [] {
    Future<int> last = Spawn([] { return 0; });
    for (int i = 0; i < 300; ++i) {
      last = Spawn([previous = std::move(last)]() mutable { return previous.Get() + 1; });
    }
    return last.Get();
  };
  EXPECT_EQ(pool_.Invoke(chain), 300);
}

TEST_P(SpawnTest, FutureCarriesExceptionsAndOutlivesItsCaller) {
  Future<void> future = pool_.Invoke([] { return Spawn([] { throw std::out_of_range("no"); }); });
  EXPECT_THROW(future.Get(), std::out_of_range);
}

TEST_P(SpawnTest, ContinuationsAndTimedWaitsWorkOnAWorker) {
  pool_.Invoke([] {
    EXPECT_EQ(Spawn([] { return 1; }).Then([](int n) { return n + 1; }).Get(), 2);
    EXPECT_EQ(Spawn([] { return 3; }).Get(std::chrono::hours(1)), 3);
  });
}

void Bloom(std::atomic<int>& leaves, int depth) {
  if (depth == 0) ++leaves;
  for (int i = 0; i < 2 && depth > 0; ++i) Spawn([&leaves, depth] { Bloom(leaves, depth - 1); });
}

TEST_P(SpawnTest, ShutdownWaitsForTasksThatNobodyJoins) {
  std::atomic<int> leaves = 0;
  std::latch shut_down(1);
  pool_.Execute([&] {
    shut_down.wait();
    Bloom(leaves, 10);
  });
  pool_.Shutdown();
  shut_down.count_down();
  EXPECT_TRUE(pool_.AwaitTermination(kForever));
  EXPECT_EQ(leaves, 1024);
}

TEST_P(SpawnTest, QuiescenceCoversTasksThatNobodyJoins) {
  std::atomic<int> leaves = 0;
  pool_.Execute([&] { Bloom(leaves, 10); });
  EXPECT_TRUE(pool_.AwaitQuiescence());
  EXPECT_EQ(leaves, 1024);
  pool_.Invoke([&] {
    Bloom(leaves, 10);
    EXPECT_TRUE(pool_.AwaitQuiescence());
    EXPECT_EQ(leaves, 2048);
  });
}

TEST_P(SpawnTest, CancellingTheRootEndsAnEndlessTree) {
  std::latch started(1);
  Future<int64_t> root = pool_.Submit([&] {
    return Spawn([&] {
             started.count_down();
             return SpawnFib(80);
           })
        .Get();
  });
  started.wait();
  root.Cancel();
  EXPECT_TRUE(pool_.AwaitQuiescence());
  EXPECT_EQ(pool_.Invoke([] { return SpawnFib(10); }), 55) << "the stop reached the next task";
}

// Spawns a task that sleeps until it is stopped, and returns once that has started.
Future<StopReason> SpawnSleeper(ForkJoinPool& pool, std::latch& started) {
  Future<StopReason> sleeper = pool.Invoke([&] {
    return Spawn([&](StopToken stop) {
      started.count_down();
      stop.SleepFor(kForever);
      return stop.Reason();
    });
  });
  started.wait();
  return sleeper;
}

TEST_P(SpawnTest, CancelStopsARunningTask) {
  std::latch started(1);
  EXPECT_TRUE(SpawnSleeper(pool_, started).Cancel());
  EXPECT_TRUE(pool_.AwaitQuiescence());
}

TEST_P(SpawnTest, ShutdownNowStopsARunningTask) {
  std::latch started(1);
  Future<StopReason> sleeper = SpawnSleeper(pool_, started);
  pool_.ShutdownNow();
  EXPECT_EQ(sleeper.Get(), StopReason::kShutdown);
}

TEST(SpawnAloneTest, TasksThatHaveNotStartedAreCancelled) {
  ForkJoinPool pool({.parallelism = 1});
  const auto never = [] { ADD_FAILURE() << "ran though cancelled"; };
  Future<void> left_over = pool.Invoke([&] {
    EXPECT_TRUE(Spawn(never).Cancel());
    Future<void> future = Spawn(never);
    EXPECT_THAT(pool.ShutdownNow(), testing::IsEmpty());
    return future;
  });
  EXPECT_THROW(left_over.Get(), CancelledError);
}

TEST(SpawnAloneTest, CancellingAChildLeavesItsParentAlone) {
  ForkJoinPool({.parallelism = 1}).Invoke([](StopToken stop) {
    Future<void> child;
    child = Spawn([&child] { child.Cancel(); });
    EXPECT_THROW(child.Get(), CancelledError);
    EXPECT_FALSE(stop.StopRequested());
  });
}

std::vector<int> OrderOfSpawns(bool async) {
  std::vector<int> order;
  ForkJoinPool pool({.parallelism = 1, .async = async});
  pool.Execute([&] {
    for (int i = 0; i < 3; ++i) Spawn([&order, i] { order.push_back(i); });
  });
  pool.AwaitQuiescence();
  return order;
}

TEST(AsyncModeTest, OffRunsTheNewestFirst) {
  EXPECT_THAT(OrderOfSpawns(false), ElementsAre(2, 1, 0));
}
TEST(AsyncModeTest, OnRunsTheOldestFirst) {
  EXPECT_THAT(OrderOfSpawns(true), ElementsAre(0, 1, 2));
}

TEST(AsyncModeTest, JoinsStillWork) {
  ForkJoinPool pool({.parallelism = 2, .async = true});
  EXPECT_EQ(pool.Invoke([] { return Fib(18) + SpawnFib(18); }), 2 * 2584);
}

using LoopTest = PoolShapeTest;
INSTANTIATE_TEST_SUITE_P(, LoopTest, PoolShapeTest::Shapes(1, 4), PoolShapeTest::Name);

TEST_P(LoopTest, CoversEachIndexOnceWithinTheGrain) {
  for (const size_t count : {0, 1, 2, 1001}) {
    for (const size_t grain : {size_t{0}, size_t{1}, size_t{7}, SIZE_MAX}) {
      std::vector<int> visits(count);
      const auto part = [&](size_t from, size_t to) {
        EXPECT_TRUE(from < to && (grain == 0 || to - from <= grain));
        for (size_t i = from; i < to; ++i) ++visits[i];
      };
      pool_.Invoke([&] {
        ParallelFor(0, count, part, grain);
        ParallelFor(0, count, [&](size_t i) { ++visits[i]; }, grain);
      });
      EXPECT_THAT(visits, Each(2));
    }
  }
}

TEST_P(LoopTest, TakesTheWidestAndReversedRanges) {
  using Limits = std::numeric_limits<int64_t>;
  const auto length = [](int64_t from, int64_t to) { return static_cast<uint64_t>(to - from); };
  pool_.Invoke([&] {
    EXPECT_EQ(ParallelReduce(Limits::min(), Limits::max(), uint64_t{0}, length, std::plus()),
              UINT64_MAX);
    EXPECT_EQ(ParallelReduce(5, -5, uint64_t{42}, length, std::plus()), 42);
  });
}

TEST_P(LoopTest, ReduceKeepsTheOrder) {
  const std::string text = "the parts of a fold need not commute";
  const auto part = [&](size_t from, size_t to) { return text.substr(from, to - from); };
  const auto fold = [&] {
    return ParallelReduce(0, text.size(), std::string(), part, std::plus());
  };
  EXPECT_EQ(pool_.Invoke(fold), text);
}

TEST_P(LoopTest, ExceptionOrStopEndsAnEndlessLoop) {
  const auto endless = [&](auto body) {
    pool_.Invoke([&] { ParallelFor(0U, SIZE_MAX, body, 1); });
  };
  const auto fail = [](size_t i) {
    if (i == 1000) throw std::out_of_range("enough");
  };
  const auto stop = [](size_t i) {
    if (i == 1000) this_task::Stop().RequestStop(StopReason::kCancelled);
  };
  EXPECT_THROW(endless(fail), std::out_of_range);
  EXPECT_THROW(endless(stop), CancelledError);
}

TEST_P(LoopTest, LoopsNest) {
  std::atomic<int> cells = 0;
  pool_.Invoke(
      [&] { ParallelFor(0, 50, [&](int) { ParallelFor(0, 50, [&](int) { ++cells; }); }); });
  EXPECT_EQ(cells, 2500);
}

TEST(ParallelForTest, RefusesANegativeEndOfAnUnsignedRange) {
  EXPECT_THROW(ParallelFor(-2, size_t{5}, [](size_t) {}), std::invalid_argument);
  EXPECT_THROW(ParallelFor(size_t{0}, -1, [](size_t) {}), std::invalid_argument);
}

}  // namespace
}  // namespace spool
