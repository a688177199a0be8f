#include <memory>

#include "spool/scheduled_thread_pool_executor.h"
#include "tests/core/testing.h"

namespace spool {
namespace {

using testing::ElementsAre;

class Scheduled : public testing::Test {
 protected:
  ~Scheduled() override { pool_.ShutdownNow(); }

  // A task that logs the second at which it starts, and lasts `first` the first time.
  auto Ticking(std::chrono::seconds first = 0s) {
    return [this, first]() mutable {
      log_.Add(static_cast<int>(clock_.Now().time_since_epoch() / 1s));
      clock_.Advance(std::exchange(first, 0s));
    };
  }

  // Waits until the periodic task has run `runs` times and waits for its time again.
  void AwaitRest(size_t runs) {
    log_.Await(runs);
    EXPECT_TRUE(Eventually([&] { return pool_.Stats().delayed == 1; }));
  }

  void SetPolicies(bool delayed, bool periodic) {
    ScheduledPoolOptions options = pool_.options();
    options.run_delayed_after_shutdown = delayed;
    options.run_periodic_after_shutdown = periodic;
    pool_.Update(options);
  }

  ManualClock clock_;
  Gate gate_;
  Log<int> log_;
  ScheduledThreadPoolExecutor pool_{{.core_threads = 1, .clock = &clock_}};
};

TEST_F(Scheduled, RunsInOrderOfTimeAndNeverEarly) {
  ScheduledFuture<int> last = pool_.Schedule(3s, [] { return 7; });
  pool_.Schedule(2s, log_.Adding(2));
  pool_.Schedule(1s, log_.Adding(1));
  pool_.Schedule(2s, log_.Adding(3));
  clock_.Advance(2s);
  EXPECT_THAT(log_.Await(3), ElementsAre(1, 2, 3));
  EXPECT_EQ(last.Delay(), 1s);
  EXPECT_FALSE(last.IsPeriodic());
  EXPECT_EQ(pool_.Stats().delayed, 1);
  clock_.Advance(2s);
  EXPECT_EQ(last.Get(), 7);
  EXPECT_EQ(last.Delay(), -1s);
}

TEST_F(Scheduled, TakesTheShortestAndTheLongestDelays) {
  clock_.Advance(1s);
  ScheduledFuture<void> never = pool_.Schedule(std::chrono::hours::max(), log_.Adding(9));
  pool_.Schedule(0s, log_.Adding(1));
  pool_.Schedule(std::chrono::hours::min(), log_.Adding(2));
  pool_.Execute(log_.Adding(3));
  EXPECT_THAT(log_.Await(3), ElementsAre(1, 2, 3));
  EXPECT_GT(never.Delay(), 24h * 365 * 200);
}

TEST_F(Scheduled, APeriodMustBePositiveAndMayBeForEver) {
  EXPECT_THROW(pool_.ScheduleAtFixedRate(0s, 0s, [] {}), std::invalid_argument);
  EXPECT_THROW(pool_.ScheduleWithFixedDelay(0s, -1s, [] {}), std::invalid_argument);
  clock_.Advance(1s);
  const auto future = pool_.ScheduleAtFixedRate(0s, kForever, Ticking());
  AwaitRest(1);
  EXPECT_GT(future.Delay(), 24h * 365 * 200);
}

TEST_F(Scheduled, FixedRateCatchesUpOnMissedRuns) {
  const auto future = pool_.ScheduleAtFixedRate(0s, 10s, Ticking(25s));
  AwaitRest(3);
  EXPECT_THAT(log_.entries(), ElementsAre(0, 25, 25));
  EXPECT_TRUE(future.IsPeriodic());
  EXPECT_EQ(future.Delay(), 5s);
}

TEST_F(Scheduled, FixedRateMaySkipMissedRuns) {
  const auto future = pool_.ScheduleAtFixedRate(0s, 10s, Ticking(25s), MissedRuns::kSkip);
  AwaitRest(1);
  EXPECT_EQ(future.Delay(), 5s);
  clock_.Advance(100s);
  AwaitRest(2);
  EXPECT_THAT(log_.entries(), ElementsAre(0, 125));
  EXPECT_EQ(future.Delay(), 5s);
}

TEST_F(Scheduled, FixedDelayCountsFromTheEndOfARun) {
  const auto future = pool_.ScheduleWithFixedDelay(1s, 10s, Ticking(25s));
  clock_.Advance(1s);
  AwaitRest(1);
  EXPECT_EQ(future.Delay(), 10s);
  clock_.Advance(10s);
  EXPECT_THAT(log_.Await(2), ElementsAre(1, 36));
}

TEST_F(Scheduled, AnExceptionEndsTheRunsAndFailsTheFuture) {
  auto future = pool_.ScheduleAtFixedRate(0s, 1s, [runs = std::make_unique<int>()] {
    if (++*runs == 3) throw std::range_error("third");
  });
  clock_.Advance(1h);
  EXPECT_THROW(future.Get(), std::range_error);
  SetPolicies(true, true);
  pool_.Shutdown();
  ASSERT_TRUE(pool_.AwaitTermination(kPatience));
  EXPECT_EQ(pool_.Stats().completed, 3);
}

TEST_F(Scheduled, CancelFreesATaskWhereverItWaits) {
  pool_.Pause();
  const auto capture = std::make_shared<int>();
  for (const Duration delay : {0s, 1s}) {
    EXPECT_TRUE(pool_.Schedule(delay, [capture] {}).Cancel());
    EXPECT_TRUE(pool_.ScheduleAtFixedRate(delay, 1s, [capture] {}).Cancel());
  }
  EXPECT_EQ(capture.use_count(), 1);
  EXPECT_EQ(pool_.Stats().queued + pool_.Stats().delayed, 0);
}

TEST_F(Scheduled, CancelStopsARunningPeriodicTaskForGood) {
  auto future = pool_.ScheduleWithFixedDelay(0s, 1s, gate_.Hold());
  ASSERT_TRUE(gate_.Reached());
  EXPECT_TRUE(future.Cancel());
  EXPECT_TRUE(Settles(pool_, 1, 0, 0));
  EXPECT_EQ(pool_.Stats().delayed, 0);
}

TEST_F(Scheduled, ShutdownKeepsDelayedTasksAndCancelsPeriodicOnes) {
  auto delayed = pool_.Schedule(1s, [] { return 1; });
  auto cancelled = pool_.Schedule(1h, [] {});
  auto periodic = pool_.ScheduleAtFixedRate(1s, 1s, Ticking());
  pool_.Shutdown();
  EXPECT_THAT([&] { pool_.Schedule(1s, [] {}); }, IsRejected(Admission::kShutDown));
  EXPECT_THAT([&] { pool_.ScheduleAtFixedRate(1s, 1s, [] {}); }, IsRejected(Admission::kShutDown));
  EXPECT_EQ(periodic.Status(), FutureStatus::kCancelled);
  clock_.Advance(1s);
  EXPECT_EQ(delayed.Get(), 1);
  EXPECT_FALSE(pool_.AwaitTermination(1ms));
  cancelled.Cancel();
  EXPECT_TRUE(pool_.AwaitTermination(kPatience));
}

TEST_F(Scheduled, BothShutdownPoliciesCanBeReversedAndChangedLater) {
  SetPolicies(false, true);
  pool_.Pause();
  auto due = pool_.Schedule(0s, [] { return 1; });
  auto delayed = pool_.Schedule(1s, [] {});
  auto periodic = pool_.ScheduleAtFixedRate(1s, 1s, Ticking());
  pool_.Shutdown();
  pool_.Resume();
  EXPECT_EQ(due.Get(), 1);
  EXPECT_EQ(delayed.Status(), FutureStatus::kCancelled);
  clock_.Advance(2s);
  AwaitRest(2);
  SetPolicies(false, false);
  EXPECT_EQ(periodic.Status(), FutureStatus::kCancelled);
  EXPECT_TRUE(pool_.AwaitTermination(kPatience));
}

TEST_F(Scheduled, ShutdownLetsAPeriodicRunFinishAndStartsNoOther) {
  auto future = pool_.ScheduleAtFixedRate(0s, 1s, gate_.Hold());
  ASSERT_TRUE(gate_.Reached());
  pool_.Shutdown();
  gate_.Open();
  EXPECT_THROW(future.Get(), CancelledError);
  EXPECT_TRUE(pool_.AwaitTermination(kPatience));
}

TEST_F(Scheduled, ShutdownNowHandsBackEverythingInOrder) {
  pool_.Pause();
  pool_.Schedule(2s, log_.Adding(3));
  pool_.Schedule(1s, log_.Adding(2));
  pool_.Schedule(0s, log_.Adding(1));
  auto periodic = pool_.ScheduleAtFixedRate(3s, 1s, [] {});
  std::vector<Task> returned = pool_.ShutdownNow();
  EXPECT_TRUE(pool_.AwaitTermination(0s));
  ASSERT_EQ(returned.size(), 4);
  returned.pop_back();
  EXPECT_EQ(periodic.Status(), FutureStatus::kReturned);
  for (Task& task : returned) task.Run();
  EXPECT_THAT(log_.entries(), ElementsAre(1, 2, 3));
}

TEST_F(Scheduled, WaitingTasksHaveTheirOwnLimitAndAreNeverRefusedWhenDue) {
  pool_.Update({.core_threads = 0, .queue_capacity = 0, .max_scheduled = 2, .clock = &clock_});
  for (const int n : {1, 2}) pool_.Schedule(1s, log_.Adding(n));
  EXPECT_THAT([&] { pool_.Schedule(1s, [] {}); }, IsRejected(Admission::kRejected));
  clock_.Advance(1s);
  EXPECT_THAT(log_.Await(2), ElementsAre(1, 2));
  pool_.Update({.max_scheduled = 0, .clock = &clock_});
  EXPECT_THROW(pool_.Schedule(0s, [] {}), RejectedError);
}

TEST_F(Scheduled, AMillionCancelledTasksGiveTheirMemoryBack) {
  const size_t before = AllocatedBytes();
  const size_t count = kSanitized ? 20'000 : 1'000'000;
  {
    std::vector<ScheduledFuture<void>> futures(count);
    for (auto& future : futures) future = pool_.Schedule(1h, [] {});
    for (auto& future : futures) future.Cancel();
  }
  EXPECT_EQ(pool_.Stats().delayed, 0);
  EXPECT_LT(AllocatedBytes(), before + 1'500'000);
}

TEST(ScheduledPool, LetsGoOfItsClockThoughATaskOutlivesIt) {
  auto clock = std::make_unique<ManualClock>();
  std::vector<Task> returned;
  {
    ScheduledThreadPoolExecutor pool({.clock = clock.get()});
    pool.ScheduleAtFixedRate(1s, 1s, [] {});
    returned = pool.ShutdownNow();
  }
  clock.reset();  // A sanitizer reports any later use.
  EXPECT_EQ(returned.size(), 1);
}

TEST(ScheduledInRealTime, RunsOfOneTaskNeverOverlap) {
  ScheduledThreadPoolExecutor pool({.core_threads = 4});
  pool.Prestart();
  std::atomic<int> inside = 0;
  int runs = 0;  // Each run happens before the next.
  auto future = pool.ScheduleAtFixedRate(0s, 1ns, [&] {
    EXPECT_EQ(++inside, 1);
    std::this_thread::sleep_for(10us);
    --inside;
    if (++runs == 300) throw std::range_error("enough");
  });
  EXPECT_THROW(future.Get(), std::range_error);
}

TEST(ScheduledInRealTime, TheDestructorWaitsForDelayedTasksAndCancelsPeriodicOnes) {
  const TimePoint start = std::chrono::steady_clock::now();
  Future<TimePoint> delayed;
  Future<void> periodic;
  {
    ScheduledThreadPoolExecutor pool({.run_periodic_after_shutdown = true});
    delayed = pool.Schedule(5ms, [] { return std::chrono::steady_clock::now(); });
    periodic = pool.ScheduleAtFixedRate(0s, 1ms, [] {});
  }
  EXPECT_GE(delayed.Get(0s), start + 5ms);
  EXPECT_EQ(periodic.Status(), FutureStatus::kCancelled);
}

TEST(ScheduledOptions, DiscardOldestIsRefused) {
  const ScheduledPoolOptions options = {.on_full = OnFull::kDiscardOldest};
  EXPECT_THROW(options.Validate(), std::invalid_argument);
  EXPECT_THROW(ScheduledThreadPoolExecutor{options}, std::invalid_argument);
  EXPECT_THROW(ScheduledThreadPoolExecutor().Update(options), std::invalid_argument);
}

}  // namespace
}  // namespace spool
