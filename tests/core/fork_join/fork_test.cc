// Fork and Join: results, exceptions, stealing, helping and stopping.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <deque>
#include <functional>
#include <latch>
#include <memory>
#include <optional>
#include <stdexcept>
#include <thread>
#include <vector>

#include "spool/fork_join_pool.h"
#include "tests/core/fork_join/trees.h"

namespace spool {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Property;
using testing::Throws;
using testing::ThrowsMessage;

using ForkTest = PoolShapeTest;
INSTANTIATE_TEST_SUITE_P(, ForkTest, PoolShapeTest::Shapes(1, 2), PoolShapeTest::Name);

int64_t Leaves(int depth) {
  if (depth == 0) return 1;
  const auto half = [depth] { return Leaves(depth - 1); };
  const auto [left, right] = Join(half, half);
  return left + right;
}

TEST_P(ForkTest, TwentyLevelsNeedNoExtraThreads) {
  EXPECT_EQ(pool_.Invoke([] { return Leaves(20); }), 1 << 20);
  EXPECT_LE(pool_.Stats().largest_threads, parallelism_);
}

TEST_P(ForkTest, CarriesMoveOnlyFunctionsAndResults) {
  pool_.Invoke([] {
    auto first = Fork([owned = std::make_unique<int>(1)]() mutable { return std::move(owned); });
    auto [second, nothing] = Join([] { return std::make_unique<int>(2); }, [] {});
    EXPECT_EQ(*first.Join(), 1);
    EXPECT_EQ(*second, 2);
    EXPECT_EQ(nothing, std::monostate());
  });
}

TEST_P(ForkTest, JoinsInEveryOrder) {
  pool_.Invoke([] {
    std::vector<int> order = {0, 1, 2, 3, 4};
    do {
      std::deque<Fork<std::function<int64_t()>>> forks;
      for (int n = 0; n < 5; ++n) forks.emplace_back([n] { return n + Fib(5); });
      for (const int n : order) EXPECT_EQ(forks[n].Join(), n + 5);
    } while (std::ranges::next_permutation(order).found);
  });
}

TEST_P(ForkTest, DestructorJoinsAndFreesTheResult) {
  const auto result = std::make_shared<int>(0);
  pool_.Invoke([&] {
    {
      const auto fork = Fork([&] {
        ++*result;
        return std::shared_ptr(result);
      });
    }
    EXPECT_EQ(*result, 1);
    EXPECT_EQ(result.use_count(), 1);
  });
}

TEST_P(ForkTest, SecondJoinThrows) {
  pool_.Invoke([] {
    auto fork = Fork([] { return 1; });
    EXPECT_EQ(fork.Join(), 1);
    EXPECT_TRUE(fork.Done());
    EXPECT_FALSE(fork.Cancel());
    EXPECT_THAT([&] { fork.Join(); }, ThrowsMessage<std::logic_error>(HasSubstr("already")));
  });
}

void ThrowAtLeaf(int depth, int index, int bad_index) {
  if (depth == 0 && index == bad_index) throw std::out_of_range("bad leaf");
  if (depth == 0) return;
  Join([=] { ThrowAtLeaf(depth - 1, 2 * index, bad_index); },
       [=] { ThrowAtLeaf(depth - 1, 2 * index + 1, bad_index); });
}

TEST_P(ForkTest, ExceptionRisesFromAnyLeafAndThePoolGoesOn) {
  for (const int leaf : {0, 341, 1023}) {
    EXPECT_THROW(pool_.Invoke([=] { ThrowAtLeaf(10, 0, leaf); }), std::out_of_range);
  }
  EXPECT_EQ(pool_.Invoke([] { return Fib(10); }), 55);
}

TEST_P(ForkTest, BothSidesEndAndTheFirstExceptionWins) {
  bool second_ran = false;
  const auto second = [&] {
    second_ran = true;
    throw std::runtime_error("second");
  };
  const auto both = [&] { Join([] { throw std::out_of_range("first"); }, second); };
  EXPECT_THROW(pool_.Invoke(both), std::out_of_range);
  EXPECT_TRUE(second_ran);
}

TEST_P(ForkTest, ExceptionOfAForkThatNobodyJoinedIsReported) {
  int reports = 0;
  ForkJoinPool::Options options = pool_.options();
  options.hooks.on_uncaught = [&](const std::exception_ptr& error) {
    EXPECT_THROW(std::rethrow_exception(error), std::out_of_range);
    ++reports;
  };
  pool_.Update(options);
  pool_.Invoke([] { const auto fork = Fork([] { throw std::out_of_range("lost"); }); });
  EXPECT_EQ(reports, 1);
}

TEST_P(ForkTest, StopSkipsForksThatHaveNotStarted) {
  const auto stopped = [] {
    this_task::Stop().RequestStop(StopReason::kTimedOut);
    Join([] {}, [] { ADD_FAILURE() << "ran after the stop"; });
  };
  EXPECT_THAT(
      [&] { pool_.Invoke(stopped); },
      Throws<CancelledError>(Property(&CancelledError::stop_reason, StopReason::kTimedOut)));
  EXPECT_EQ(pool_.Invoke([] { return Fib(10); }), 55) << "the stop reached the next task";
}

TEST_P(ForkTest, CancellingTheRootEndsAnEndlessTree) {
  std::latch started(1);
  Future<int64_t> root = pool_.Submit([&] {
    started.count_down();
    return Fib(80);
  });
  started.wait();
  EXPECT_TRUE(root.Cancel());
  EXPECT_TRUE(pool_.AwaitQuiescence());
}

TEST_P(ForkTest, VeryWideTree) {
  constexpr int kWidth = 100'000;
  const auto wide = [] {
    const auto task = [](int64_t i) { return [i] { return i; }; };
    std::deque<Fork<decltype(task(0))>> forks;
    for (int i = 0; i < kWidth; ++i) forks.emplace_back(task(i));
    int64_t sum = 0;
    for (auto& fork : forks) sum += fork.Join();
    return sum;
  };
  EXPECT_EQ(pool_.Invoke(wide), int64_t{kWidth} * (kWidth - 1) / 2);
}

int DeepBesideForks(int depth) {
  if (depth == 0) return 0;
  auto one = Fork([] { return 1; });
  const int rest = DeepBesideForks(depth - 1);
  return one.Join() + rest;
}

int DeepThroughForks(int depth) {
  return depth == 0 ? 0 : 1 + Fork([depth] { return DeepThroughForks(depth - 1); }).Join();
}

int DeepThroughSpawns(int depth) {
  return depth == 0 ? 0 : 1 + Spawn([depth] { return DeepThroughSpawns(depth - 1); }).Get();
}

// ThreadSanitizer has a limit of its own on frames, and AddressSanitizer's frames are large.
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
constexpr int kDeep = 2'000;
#else
constexpr int kDeep = 20'000;
#endif

TEST_P(ForkTest, VeryDeepTree) {
  for (const auto deep : {DeepBesideForks, DeepThroughForks, DeepThroughSpawns}) {
    EXPECT_EQ(pool_.Invoke([deep] { return deep(kDeep); }), kDeep);
  }
}

TEST_P(ForkTest, TreeTooDeepForTheStackThrows) {
  ForkJoinPool::Options options = pool_.options();
  options.thread_factory.stack_size = 512 << 10;
  pool_.Update(options);
  for (const auto deep : {DeepBesideForks, DeepThroughForks, DeepThroughSpawns}) {
    EXPECT_THAT([&] { pool_.Invoke([deep] { return deep(1'000'000'000); }); },
                ThrowsMessage<std::length_error>(HasSubstr("stack_size")));
  }
}

TEST(ForkAloneTest, CancelTakesBackAForkThatHasNotStarted) {
  ForkJoinPool({.parallelism = 1}).Invoke([] {
    auto fork = Fork([] { ADD_FAILURE() << "ran though cancelled"; });
    auto later = Fork([] { return 1; });
    EXPECT_FALSE(fork.Done());
    EXPECT_TRUE(fork.Cancel());
    EXPECT_TRUE(fork.Done());
    EXPECT_THROW(fork.Join(), CancelledError);
    EXPECT_EQ(later.Join(), 1);
  });
}

using StealTest = PoolShapeTest;
INSTANTIATE_TEST_SUITE_P(, StealTest, PoolShapeTest::Shapes(2), PoolShapeTest::Name);

TEST_P(StealTest, IdleWorkerTakesAForkFromABusyOwner) {
  pool_.Invoke([] {
    for (int i = 0; i < 100; ++i) {
      EXPECT_EQ(Fib(6), 8);  // so that the next fork is hidden
      EXPECT_NE(OnThief([] { return std::this_thread::get_id(); }), std::this_thread::get_id());
    }
  });
  EXPECT_GE(pool_.Stats().steals, 100);
}

TEST_P(StealTest, ThiefTakesTheOldestFirst) {
  std::vector<int> order;
  pool_.Invoke([&] {
    std::latch all(3);
    std::deque<Fork<std::function<void()>>> forks;
    for (int i = 0; i < 3; ++i) {
      forks.emplace_back([&, i] {
        order.push_back(i);
        all.count_down();
      });
    }
    all.wait();
  });
  EXPECT_THAT(order, ElementsAre(0, 1, 2));
}

TEST_P(StealTest, StolenForkCannotBeCancelledAndIsSeenToEnd) {
  pool_.Invoke([] {
    std::latch started(1);
    auto fork = Fork([&] { started.count_down(); });
    started.wait();
    EXPECT_FALSE(fork.Cancel());
    while (!fork.Done()) std::this_thread::yield();
  });
}

TEST_P(StealTest, ExceptionCrossesThreads) {
  EXPECT_THROW(pool_.Invoke([] { OnThief([] { throw std::out_of_range("stolen"); }); }),
               std::out_of_range);
}

TEST_P(StealTest, JoinerHelpsItsThief) {
  pool_.Invoke([] {
    const auto helper = OnThief([] { return OnThief([] { return std::this_thread::get_id(); }); });
    EXPECT_EQ(helper, std::this_thread::get_id());
  });
}

TEST_P(StealTest, StolenForkCarriesItsRootsContext) {
  pool_.Invoke([&] {
    const StopSource* root = &this_task::Stop();
    OnThief([&] {
      EXPECT_EQ(&this_task::Stop(), root);
      EXPECT_EQ(ForkJoinPool::Current(), &pool_);
    });
  });
}

TEST_P(StealTest, CancelWakesAStolenForkThatSleeps) {
  std::latch started(1);
  std::atomic<bool> slept = true;
  Future<void> root = pool_.Submit([&] {
    OnThief([&] {
      started.count_down();
      slept = this_task::Token().SleepFor(kForever);
    });
  });
  started.wait();
  root.Cancel();
  pool_.AwaitQuiescence();
  EXPECT_FALSE(slept);
}

TEST_P(StealTest, JoinerStartsNoSubmission) {
  Future<void> second;
  pool_.Invoke([&] {
    OnThief([&] {
      second = pool_.Submit([] {});
      std::this_thread::sleep_for(std::chrono::milliseconds(20));  // the chance to go wrong
      EXPECT_EQ(second.Status(), FutureStatus::kPending);
    });
  });
  second.Get();
}

// The root's thief has no forks of its own, so the root has to look further.
TEST(HelpTest, JoinerHelpsTheThiefsThief) {
  ForkJoinPool pool({.parallelism = 3});
  pool.Invoke([] {
    std::latch chain_formed(1);
    auto first = Fork([&] {
      OnThief([&] {
        chain_formed.count_down();
        std::latch all_three(3);
        const auto meet = [&] { all_three.arrive_and_wait(); };
        const auto a = Fork(meet);
        const auto b = Fork(meet);
        meet();
      });
    });
    chain_formed.wait();
    first.Join();
  });
  EXPECT_EQ(pool.Stats().largest_threads, 3);
}

TEST(HelpTest, OneWakeUpSpreadsToEveryWorker) {
  constexpr int kWorkers = 16;
  ForkJoinPool pool({.parallelism = kWorkers});
  for (int round = 0; round < 20; ++round) {
    pool.Invoke([] {
      std::latch all(kWorkers);
      const auto meet = [&] { all.arrive_and_wait(); };
      std::deque<Fork<decltype(meet)>> forks;
      for (int i = 1; i < kWorkers; ++i) forks.emplace_back(meet);
      meet();
    });
    pool.AwaitQuiescence();
  }
  EXPECT_EQ(pool.Stats().steals, 20 * (kWorkers - 1));
}

}  // namespace
}  // namespace spool
