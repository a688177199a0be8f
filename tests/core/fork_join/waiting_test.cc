// Waits other than joins, on a worker and on the common pool.

#include <latch>
#include <utility>

#include "spool/completion_queue.h"
#include "spool/fork_join_pool.h"
#include "spool/when.h"
#include "tests/core/testing.h"

namespace spool {
namespace {

TEST(WaitingTest, AChildMayNeedWhatItsParentDoesAfterAWait) {
  ForkJoinPool pool({.parallelism = 1});
  EXPECT_TRUE(pool.Invoke([] {
    auto started = Promise<void>::Make();
    auto reply = Promise<void>::Make();
    Future<bool> child = Spawn([&] {
      started.first.SetValue();
      return reply.second.WaitFor(kPatience);
    });
    started.second.Get();
    reply.first.SetValue();
    return child.Get();
  }));
}

int CountLeaves(int depth) {
  if (depth == 0) return 1;
  const auto half = [depth] { return CountLeaves(depth - 1); };
  const auto [left, right] = WhenAll(Spawn(half), Spawn(half)).Get();
  return left + right;
}

TEST(WaitingTest, ATreeOfWaitsCompletesWithAnyNumberOfSpares) {
  for (const size_t spares : {0, 1, 3, 256}) {
    for (const size_t parallelism : {1, 2, 4}) {
      ForkJoinPool pool({.parallelism = parallelism, .max_spare_threads = spares});
      EXPECT_EQ(pool.Invoke([] { return CountLeaves(8); }), 256);
    }
  }
}

TEST(WaitingTest, ACompletionQueueGetsASpare) {
  ForkJoinPool pool({.parallelism = 1});
  EXPECT_TRUE(pool.Invoke([&] {
    CompletionQueue<void> queue(pool);
    queue.Submit([] {});
    return queue.Poll(kPatience).has_value();
  }));
}

TEST(WaitingTest, WorkersThatAwaitQuiescenceAreAllReleased) {
  ForkJoinPool pool({.parallelism = 2});
  std::latch before(2);
  std::latch after(2);
  const auto await = [&] {
    before.arrive_and_wait();
    const bool quiet = pool.AwaitQuiescence(kPatience);
    after.arrive_and_wait();
    return quiet;
  };
  EXPECT_THAT(pool.Invoke([&] { return Join(await, await); }), testing::Pair(true, true));
}

TEST(WaitingTest, WaitsForQuiescenceThatTimeOutLeaveNothingBehind) {
  ForkJoinPool pool({.parallelism = 1});
  pool.Pause();
  pool.Execute([] {});
  const size_t before = AllocatedBytes();
  for (int i = 0; i < 20'000; ++i) ASSERT_FALSE(pool.AwaitQuiescence(1ns));
  EXPECT_LT(AllocatedBytes(), before + 500'000);
  pool.Resume();
  EXPECT_TRUE(pool.AwaitQuiescence(kPatience));
}

class PausedCommonPoolTest : public testing::Test {
 protected:
  PausedCommonPoolTest() {
    EXPECT_TRUE(pool_.AwaitQuiescence(kPatience));
    pool_.Pause();
  }

  ~PausedCommonPoolTest() override {
    pool_.Update(options_);
    pool_.Resume();
  }

  ForkJoinPool& pool_ = ForkJoinPool::Common();
  const ForkJoinOptions options_ = pool_.options();
};

TEST_F(PausedCommonPoolTest, TheJoinOfADisplacedForkThrows) {
  pool_.Update({.queue_capacity = 1, .on_full = OnFull::kDiscardOldest});
  Fork fork([] {});
  pool_.Execute([] {});
  EXPECT_THROW(fork.Join(), CancelledError);
}

TEST_F(PausedCommonPoolTest, CancellingASpawnedTaskFreesItsPlace) {
  Future<void> future = Spawn([] {});
  EXPECT_EQ(pool_.Stats().queued, 1);
  EXPECT_TRUE(future.Cancel());
  EXPECT_EQ(pool_.Stats().queued, 0);
}

}  // namespace
}  // namespace spool
