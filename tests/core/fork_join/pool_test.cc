// ForkJoinPool as an executor: its settings, life cycle, blocking, quiescence, and the common pool.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <atomic>
#include <latch>
#include <memory>
#include <stdexcept>
#include <thread>
#include <vector>

#include "spool/fork_join_pool.h"
#include "spool/thread_pool_executor.h"
#include "tests/core/fork_join/trees.h"
#include "tests/core/testing.h"

namespace spool {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(ForkJoinPoolTest, StartsIdleWithOneWorkerForEachCpuToCome) {
  const ForkJoinPool pool;
  EXPECT_EQ(pool.options().parallelism, AvailableCpus());
  EXPECT_FALSE(pool.options().async);
  EXPECT_EQ(pool.Stats().threads, 0);
  EXPECT_TRUE(pool.IsQuiescent());
}

TEST(ForkJoinPoolTest, RefusesImpossibleSettingsAndChangesNothing) {
  ForkJoinPool pool({.parallelism = 2});
  for (const size_t parallelism : {size_t{0}, ForkJoinOptions::kMaxParallelism + 1, SIZE_MAX}) {
    const auto names_it = ThrowsMessage<std::invalid_argument>(HasSubstr("parallelism"));
    EXPECT_THAT([&] { const ForkJoinPool other({.parallelism = parallelism}); }, names_it);
    EXPECT_THAT([&] { pool.Update({.parallelism = parallelism, .async = true}); }, names_it);
  }
  EXPECT_THROW(pool.Update({.async = true, .use_membarrier = false}), std::invalid_argument);
  EXPECT_THROW(pool.Update({.async = true, .queue_capacity = 0, .on_full = OnFull::kDiscardOldest}),
               std::invalid_argument);
  EXPECT_EQ(pool.options().parallelism, 2);
  EXPECT_FALSE(pool.options().async);
}

TEST(ForkJoinPoolTest, LargestParallelismStartsOnlyTheThreadsThatItNeeds) {
  ForkJoinPool pool({.parallelism = ForkJoinOptions::kMaxParallelism});
  EXPECT_EQ(pool.Invoke([] { return OnThief([] { return 1; }); }), 1);
  EXPECT_LT(pool.Stats().largest_threads, 50);
}

TEST(ForkJoinPoolTest, CurrentNamesTheWorkersPool) {
  ForkJoinPool outer({.parallelism = 1});
  ForkJoinPool inner({.parallelism = 1});
  EXPECT_EQ(ForkJoinPool::Current(), nullptr);
  EXPECT_EQ(outer.Invoke([&] { return outer.Invoke(ForkJoinPool::Current); }), &outer);
  EXPECT_EQ(outer.Invoke([&] { return inner.Invoke(ForkJoinPool::Current); }), &inner);
}

TEST(ForkJoinPoolTest, SubmissionsAreBoundedAndHandedBack) {
  Gate gate;
  ForkJoinPool pool({.parallelism = 1, .queue_capacity = 1});
  Future<StopReason> running = pool.Submit(gate.Hold());
  Future<void> queued = pool.Submit([] {});
  EXPECT_THAT([&] { pool.Invoke([] {}); }, IsRejected(Admission::kRejected));
  ASSERT_TRUE(gate.Reached());
  EXPECT_EQ(pool.ShutdownNow().size(), 1);
  EXPECT_EQ(running.Get(), StopReason::kShutdown);
  EXPECT_EQ(queued.Status(), FutureStatus::kReturned);
  EXPECT_THAT([&] { pool.Invoke([] {}); }, IsRejected(Admission::kShutDown));
  EXPECT_TRUE(pool.AwaitTermination(kPatience));
}

TEST(ForkJoinPoolTest, TreeStillGetsThievesWhenPausedAndAfterShutdown) {
  ForkJoinPool pool({.parallelism = 2});
  Future<void> held;
  pool.Invoke([&] {
    pool.Pause();
    held = pool.Submit([] {});
    OnThief([] {});
    pool.Shutdown();
    OnThief([] {});
  });
  EXPECT_FALSE(held.Done());
  pool.Resume();
  held.Get();
}

TEST(ForkJoinPoolTest, RaisingTheParallelismBringsAThiefAndLoweringItSendsOneAway) {
  ForkJoinPool pool({.parallelism = 1});
  pool.Invoke([&] {
    std::latch stolen(1);
    const auto fork = Fork([&] { stolen.count_down(); });
    pool.Update({.parallelism = 2});
    stolen.wait();
  });
  pool.Update({.parallelism = 1});
  EXPECT_TRUE(Settles(pool, 1, 0, 0));
}

TEST(ForkJoinPoolTest, WorkersThatTimedOutComeBackForForks) {
  ForkJoinPool pool({.parallelism = 2, .keep_alive = 1ms, .core_timeout = true});
  pool.Invoke([&] {
    for (int round = 0; round < 5; ++round) {
      OnThief([] {});
      EXPECT_TRUE(Settles(pool, 1, 1, 0));
    }
  });
  EXPECT_TRUE(Settles(pool, 0, 0, 0));
}

TEST(ForkJoinPoolTest, ThreadsComeFromTheFactoryAndHooksSeeOnlySubmissions) {
  std::atomic<int> threads = 0;
  std::atomic<int> tasks = 0;
  ForkJoinPool pool({.parallelism = 2,
                     .thread_factory = {.on_start = [&] { ++threads; }},
                     .hooks = {.before_execute = [&] { ++tasks; }}});
  pool.Invoke([] { OnThief([] { return SpawnFib(5); }); });
  EXPECT_EQ(threads, 2);
  EXPECT_EQ(tasks, 1);
}

TEST(ForkJoinPoolTest, RunsTreesOnOneThreadIfTheSystemRefusesMore) {
  ForkJoinPool pool({.parallelism = 4});
  pool.Prestart(1);
  ASSERT_TRUE(Settles(pool, 1, 0, 0));
  pool.Update({.parallelism = 4, .thread_factory = {.stack_size = size_t{1} << 60}});
  EXPECT_EQ(pool.Invoke([] { return Fib(15) + SpawnFib(10); }), 610 + 55);
  EXPECT_EQ(pool.Stats().largest_threads, 1);
}

TEST(ForkJoinPoolTest, InvokeAllAndInvokeAnyWorkFromInside) {
  ForkJoinPool pool({.parallelism = 1});
  pool.Invoke([&] {
    const std::vector tasks(3, +[] { return Fib(10); });
    for (Future<int64_t>& future : pool.InvokeAll(tasks)) EXPECT_EQ(future.Get(), 55);
    EXPECT_EQ(pool.InvokeAny(tasks), 55);
  });
}

// The worker that the fork wakes may take the submission instead, and must then wake another.
TEST(ForkJoinPoolTest, SubmissionDoesNotUseUpAForksWakeUp) {
  ForkJoinPool pool({.parallelism = 3});
  for (int round = 0; round < 200; ++round) {
    std::latch all(3);
    pool.Invoke([&] {
      const auto fork = Fork([&] { all.arrive_and_wait(); });
      pool.Execute([&] { all.arrive_and_wait(); });
      all.arrive_and_wait();
    });
    ASSERT_TRUE(pool.AwaitQuiescence(kPatience));
  }
}

TEST(ForkJoinPoolTest, ATaskMayDestroyItsOwnPool) {
  auto pool = std::make_unique<ForkJoinPool>(ForkJoinOptions{.parallelism = 2});
  std::latch submitted(1);
  Future<int64_t> result = pool->Submit([&] {
    submitted.wait();
    pool.reset();
    return Fib(15);
  });
  submitted.count_down();
  EXPECT_EQ(result.Get(), 610);
}

// Zero once every other thread sleeps: one that spins or polls uses time, or switches, in any span.
long ActivityOfOthersOver(std::chrono::milliseconds span) {
  const auto activity = [] {
    rusage all{};
    rusage own{};
    getrusage(RUSAGE_THREAD, &own);
    getrusage(RUSAGE_SELF, &all);
    const auto millis = [](timeval time) { return time.tv_sec * 1000 + time.tv_usec / 1000; };
    return millis(all.ru_utime) + millis(all.ru_stime) + all.ru_nvcsw - millis(own.ru_utime) -
           millis(own.ru_stime) - own.ru_nvcsw;
  };
  const long before = activity();
  std::this_thread::sleep_for(span);
  return activity() - before;
}

TEST(ForkJoinPoolTest, IdleWorkersAndJoinersSleepBesideABusyOne) {
  ForkJoinPool pool({.parallelism = 4});
  pool.Invoke([] {
    EXPECT_EQ(Fib(20), 6765);
    OnThief([] {
      EXPECT_EQ(Fib(10), 55);
      EXPECT_TRUE(Eventually([] { return ActivityOfOthersOver(20ms) == 0; }));
    });
  });
}

TEST(QuiescenceTest, WaitsForEveryTaskOrTimesOut) {
  Gate gate;
  ForkJoinPool pool({.parallelism = 2});
  pool.Invoke([&] { Spawn(gate.Hold()); });
  EXPECT_FALSE(pool.IsQuiescent());
  EXPECT_FALSE(pool.AwaitQuiescence(0s));
  EXPECT_FALSE(pool.AwaitQuiescence(1ms));
  ASSERT_TRUE(gate.Reached());
  EXPECT_FALSE(pool.Invoke([&] { return pool.AwaitQuiescence(1ms); }));
  gate.Open();
  EXPECT_TRUE(pool.AwaitQuiescence(std::chrono::hours::max()));
  EXPECT_TRUE(pool.IsQuiescent());
}

TEST(QuiescenceTest, WorkersThatWaitDoNotCountEachOther) {
  ForkJoinPool pool({.parallelism = 1});
  const auto wait = [&] { return pool.AwaitQuiescence(kPatience); };
  Future<bool> first = pool.Submit(wait);
  Future<bool> second = pool.Submit(wait);
  EXPECT_TRUE(first.Get());
  EXPECT_TRUE(second.Get());
}

TEST(ManagedBlockTest, SparesStandInAndThenLeave) {
  constexpr int kTasks = 20;
  ForkJoinPool pool({.parallelism = 1});
  std::latch all(kTasks);
  pool.Invoke([&] {
    ParallelFor(
        0, kTasks,
        [&](int) {
          const ManagedBlock blocking;
          all.arrive_and_wait();
        },
        /*grain=*/1);
  });
  EXPECT_GE(pool.Stats().largest_threads, kTasks);
  EXPECT_TRUE(Settles(pool, 1, 0, 0));
}

TEST(ManagedBlockTest, SparesAreBoundedAndNestingCountsOnce) {
  for (const size_t spares : {0, 3}) {
    Gate gate;
    ForkJoinPool pool({.parallelism = 2, .max_spare_threads = spares});
    for (int i = 0; i < 10; ++i) {
      pool.Execute([&](StopToken stop) {
        const ManagedBlock outer;
        const ManagedBlock inner;
        gate.Hold()(stop);
      });
    }
    EXPECT_TRUE(Settles(pool, 2 + spares, 2 + spares, 8 - spares));
    gate.Open();
    EXPECT_TRUE(pool.AwaitQuiescence(kPatience));
    EXPECT_EQ(pool.Stats().largest_threads, 2 + spares);
  }
}

TEST(ManagedBlockTest, NoSpareStartsWithoutWork) {
  ForkJoinPool pool({.parallelism = 1});
  const ManagedBlock outside_any_pool;
  pool.Invoke([] { const ManagedBlock blocking; });
  EXPECT_EQ(pool.Stats().largest_threads, 1);
}

TEST(ManagedBlockTest, OnlyWorkerMayWaitForItsOwnSubmission) {
  ForkJoinPool pool({.parallelism = 1});
  EXPECT_EQ(pool.Invoke([&] { return pool.Submit([] { return 7; }).Get(); }), 7);
}

TEST(ManagedBlockTest, OnlyWorkerMayWaitForRoomInItsOwnQueue) {
  std::atomic<int> runs = 0;
  ForkJoinPool pool({.parallelism = 1, .queue_capacity = 1, .on_full = OnFull::kBlock});
  pool.Invoke([&] {
    for (int i = 0; i < 20; ++i) pool.Execute([&] { ++runs; });
  });
  EXPECT_TRUE(pool.AwaitQuiescence(kPatience));
  EXPECT_EQ(runs, 20);
}

TEST(CommonPoolTest, ServesThreadsOutsideAnyPool) {
  ForkJoinPool* const common = &ForkJoinPool::Common();
  EXPECT_EQ(Fork(ForkJoinPool::Current).Join(), common);
  EXPECT_EQ(Spawn(ForkJoinPool::Current).Get(), common);
  EXPECT_EQ(Fib(20), 6765);
  EXPECT_THROW(Fork([] { throw std::out_of_range("outside"); }).Join(), std::out_of_range);
  std::atomic<int> sum = 0;
  ParallelFor(0, 100, [&](int i) { sum += i; });
  EXPECT_EQ(sum, 4950);
}

TEST(CommonPoolTest, IgnoresShutdown) {
  ForkJoinPool& common = ForkJoinPool::Common();
  common.Shutdown();
  EXPECT_TRUE(common.ShutdownNow().empty());
  EXPECT_FALSE(common.IsShutdown());
  EXPECT_EQ(common.Invoke([] { return SpawnFib(10); }), 55);
}

TEST(CommonPoolTest, ForkFromAnotherPoolSharesThatTasksStop) {
  ThreadPoolExecutor other({.core_threads = 1});
  std::latch started(1);
  Future<StopReason> task = other.Submit([&] {
    return Fork([&](StopToken stop) {
             started.count_down();
             stop.SleepFor(kForever);
             return stop.Reason();
           })
        .Join();
  });
  started.wait();
  other.ShutdownNow();
  EXPECT_EQ(task.Get(), StopReason::kShutdown);
}

TEST(CommonPoolTest, OutsiderCancelsAQueuedForkAndRunsOneThatDoesNotFit) {
  ForkJoinPool& common = ForkJoinPool::Common();
  const ForkJoinOptions usual = common.options();
  ASSERT_EQ(common.Invoke([] { return Fib(10); }), 55);
  common.Prestart();
  ASSERT_TRUE(common.AwaitQuiescence(kPatience));
  common.Pause();
  common.Update({.queue_capacity = 1});
  auto queued = Fork([] { ADD_FAILURE() << "ran though cancelled"; });
  EXPECT_EQ(Fork(ForkJoinPool::Current).Join(), nullptr);
  EXPECT_FALSE(queued.Done());
  EXPECT_TRUE(queued.Cancel());
  EXPECT_THROW(queued.Join(), CancelledError);
  common.Update(usual);
  common.Resume();
}

}  // namespace
}  // namespace spool
