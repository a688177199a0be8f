// What the JDK's traces leave out: block, priorities, pausing, and the calls that never block.

#include <climits>

#include "spool/thread_pool_executor.h"
#include "tests/core/testing.h"

namespace spool {
namespace {

using testing::ElementsAre;

// One thread, which is held, and a queue of one, which is full.
class FullPool : public testing::Test {
 protected:
  FullPool() {
    pool_.Execute(gate_.Hold());
    queued_ = pool_.Submit([] {});
  }
  ~FullPool() override { gate_.Open(); }

  void SetPolicy(OnFull policy) {
    pool_.Update({.core_threads = 1, .queue_capacity = 1, .on_full = policy});
  }

  Gate gate_;
  Log<int> log_;
  ThreadPoolExecutor pool_{{.core_threads = 1, .queue_capacity = 1}};
  Future<void> queued_;
};

TEST_F(FullPool, OfferLeavesThePolicyToTheCaller) {
  Log<DropReason> drops;
  Task task = DropSpy{&drops};
  EXPECT_EQ(pool_.Offer(task).admission, Admission::kRejected);
  EXPECT_EQ(pool_.Offer(task, OnFull::kDiscard).admission, Admission::kDiscarded);
  EXPECT_EQ(pool_.Offer(task, OnFull::kCallerRuns).admission, Admission::kCallerRuns);
  EXPECT_EQ(pool_.Offer(task, OnFull::kBlock).admission, Admission::kMustWait);
  EXPECT_TRUE(task);
  EXPECT_EQ(pool_.Stats().refused, 3);

  const QueuePlace place = pool_.Offer(task, OnFull::kDiscardOldest).place;
  EXPECT_TRUE(pool_.Remove(place));
  EXPECT_THAT(drops.entries(), ElementsAre(DropReason::kCancelled));
  for (const QueuePlace stale : {place, QueuePlace(), QueuePlace{UINT64_MAX}})
    EXPECT_FALSE(pool_.Remove(stale));
}

TEST_F(FullPool, TheFutureOfADiscardedTaskSaysSoAtOnce) {
  SetPolicy(OnFull::kDiscard);
  EXPECT_THAT([&] { pool_.Submit([] {}).Get(0s); },
              testing::Throws<CancelledError>(
                  testing::Property(&CancelledError::reason, DropReason::kDiscarded)));
  SetPolicy(OnFull::kDiscardOldest);
  pool_.Execute([] {});
  EXPECT_EQ(queued_.Status(), FutureStatus::kDiscarded);
}

TEST_F(FullPool, CallerRunsGivesTheCallerTheException) {
  SetPolicy(OnFull::kCallerRuns);
  EXPECT_THROW(pool_.Execute([] { throw std::range_error("mine"); }), std::range_error);
}

TEST_F(FullPool, AfterShutdownEveryPolicyRejects) {
  pool_.Shutdown();
  for (const OnFull policy : {OnFull::kAbort, OnFull::kCallerRuns, OnFull::kDiscard,
                              OnFull::kDiscardOldest, OnFull::kBlock}) {
    SetPolicy(policy);
    EXPECT_THAT([&] { pool_.Execute([] {}); }, IsRejected(Admission::kShutDown));
  }
}

TEST_F(FullPool, BlockWaitsForRoom) {
  SetPolicy(OnFull::kBlock);
  const std::jthread submitter([&] {
    for (const int n : {1, 2, 3}) pool_.Execute(log_.Adding(n));
  });
  gate_.Open();
  EXPECT_THAT(log_.Await(3), ElementsAre(1, 2, 3));
}

TEST_F(FullPool, ShutdownRejectsABlockedSubmitter) {
  SetPolicy(OnFull::kBlock);
  const std::jthread submitter(
      [&] { EXPECT_THAT([&] { pool_.Execute([] {}); }, IsRejected(Admission::kShutDown)); });
  pool_.Shutdown();
}

TEST_F(FullPool, NotifiesOfRoomHoweverItComes) {
  const std::vector<std::function<void()>> ways = {
      [&] { queued_.Cancel(); }, [&] { pool_.Update({.core_threads = 1, .queue_capacity = 2}); },
      [&] { gate_.Open(); }};
  for (size_t i = 0; i < ways.size(); ++i) {
    pool_.NotifyWhenRoom([&] {
      pool_.Execute([] {});  // No lock is held.
      log_.Add(0);
    });
    EXPECT_EQ(log_.entries().size(), i);
    ways[i]();
    log_.Await(i + 1);
  }
}

TEST_F(FullPool, TheRejectionHandlerGetsTheTask) {
  std::vector<Admission> reasons;
  pool_.Update({.core_threads = 1,
                .queue_capacity = 1,
                .hooks = {.on_rejected = [&](Task task, Admission reason) {
                  reasons.push_back(reason);
                  if (reason == Admission::kRejected) task.Run();
                }}});
  EXPECT_EQ(pool_.Submit([] { return 5; }).Get(0s), 5);
  pool_.Shutdown();
  EXPECT_EQ(pool_.Submit([] {}).Status(), FutureStatus::kDiscarded);
  EXPECT_THAT(reasons, ElementsAre(Admission::kRejected, Admission::kShutDown));
}

TEST_F(FullPool, ATicketIgnoresTheCapacityAndGrowsThePool) {
  const Ticket ticket = pool_.Reserve();
  pool_.Redeem(ticket, log_.Adding(1));
  EXPECT_EQ(pool_.Stats().queued, 2);
  pool_.Update({.core_threads = 1, .max_threads = 2, .queue_capacity = 1});
  EXPECT_THAT(log_.Await(1), ElementsAre(1));
}

TEST(Admission, RefusesAnEmptyTask) {
  EXPECT_THROW(ThreadPoolExecutor().Execute(Task()), std::invalid_argument);
}

TEST(Admission, AThreadThatIsNotActiveTakesAHandOff) {
  ThreadPoolExecutor pool({.core_threads = 1, .queue_capacity = 0});
  for (int i = 0; i < 2000; ++i) {
    while (pool.Stats().active != 0) std::this_thread::yield();
    ASSERT_NO_THROW(pool.Execute([] {}));
    ASSERT_EQ(pool.Stats().queued, 0);
  }
}

TEST(Admission, ABurstFillsTheIdleThreadsAndTheQueueExactly) {
  Gate gate;
  ThreadPoolExecutor pool({.core_threads = 4, .queue_capacity = 2});
  pool.Prestart();
  for (int i = 0; i < 6; ++i) pool.Execute(gate.Hold());
  EXPECT_THAT([&] { pool.Execute([] {}); }, IsRejected(Admission::kRejected));
  gate.Open();
}

TEST(Admission, NotifiesOfAnIdleThreadForAHandOff) {
  Gate gate;
  Log<int> log;
  ThreadPoolExecutor pool({.core_threads = 1, .queue_capacity = 0});
  pool.Execute(gate.Hold());
  pool.NotifyWhenRoom([&] { pool.Execute(log.Adding(1)); });
  gate.Open();
  log.Await(1);
}

TEST(Admission, DiscardOldestOnAHandOffRejects) {
  ThreadPoolExecutor pool({.queue_capacity = 0});
  pool.Pause();
  Task task = [] {};
  EXPECT_EQ(pool.Offer(task, OnFull::kDiscardOldest).admission, Admission::kRejected);
}

TEST(Admission, TakesTheLargestSettings) {
  ThreadPoolExecutor pool({.core_threads = 0,
                           .max_threads = SIZE_MAX,
                           .queue_capacity = kUnbounded,
                           .keep_alive = std::chrono::hours::max(),
                           .grow_after = std::chrono::hours::max()});
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(pool.Submit([i] { return i; }).Get(), i);
    EXPECT_TRUE(Settles(pool, 1, 0, 0));
  }
}

TEST(Priorities, HigherGoFirstAndEqualInOrder) {
  Log<int> log;
  ThreadPoolExecutor pool({.core_threads = 1});
  pool.Pause();
  int n = 0;
  for (const int priority : {0, INT_MIN, 5, 0, INT_MAX, 5, -1})
    pool.Execute(log.Adding(n++), Priority{priority});
  EXPECT_TRUE(pool.Submit(log.Adding(n), Priority{5}).Cancel());
  EXPECT_EQ(pool.Stats().queued, 7);
  pool.Resume();
  EXPECT_THAT(log.Await(7), ElementsAre(4, 2, 5, 0, 3, 6, 1));
}

TEST(Priorities, DiscardOldestTakesFromTheLowest) {
  Log<int> log;
  ThreadPoolExecutor pool(
      {.core_threads = 1, .queue_capacity = 3, .on_full = OnFull::kDiscardOldest});
  pool.Pause();
  int n = 0;
  for (const int priority : {1, 0, -1, 1, 2, 2}) pool.Execute(log.Adding(n++), Priority{priority});
  pool.Resume();
  EXPECT_THAT(log.Await(3), ElementsAre(4, 5, 3));
}

TEST(Pause, LetsRunningTasksFinishAndStartsNoOther) {
  Gate gate;
  Log<int> log;
  ThreadPoolExecutor pool({.core_threads = 1, .max_threads = 2, .queue_capacity = 1});
  pool.Execute(gate.Hold());
  pool.Pause();
  pool.Execute(log.Adding(1));
  EXPECT_THAT([&] { pool.Execute([] {}); }, IsRejected(Admission::kRejected));
  gate.Open();
  pool.Shutdown();
  EXPECT_TRUE(Settles(pool, 1, 0, 1));
  EXPECT_TRUE(pool.Stats().paused);
  EXPECT_FALSE(pool.AwaitTermination(1ms));
  pool.Resume();
  EXPECT_TRUE(pool.AwaitTermination(kPatience));
  EXPECT_THAT(log.entries(), ElementsAre(1));
}

TEST(QueueMemory, StaysFlatWhenAStalledPoolsTasksAreCancelled) {
  ThreadPoolExecutor pool;
  pool.Pause();
  pool.Execute([] {});
  const size_t before = AllocatedBytes();
  for (int i = 0; i < 100'000; ++i) pool.Submit([] {}).Cancel();
  EXPECT_LT(AllocatedBytes(), before + 200'000);
}

TEST(QueueMemory, ReturnsAfterABurst) {
  ManualClock clock;
  ThreadPoolExecutor pool({.core_threads = 1, .clock = &clock});
  pool.Pause();
  const size_t before = AllocatedBytes();
  for (int i = 0; i < 50'000; ++i) pool.Execute([] {});
  pool.Resume();
  ASSERT_TRUE(Settles(pool, 1, 0, 0));
  clock.Advance(2s);
  EXPECT_TRUE(Eventually([&] { return AllocatedBytes() < before + 200'000; }));
}

}  // namespace
}  // namespace spool
