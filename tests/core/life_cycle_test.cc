#include <array>
#include <memory>

#include "spool/executors.h"
#include "tests/core/testing.h"

namespace spool {
namespace {

using testing::ElementsAre;

// The life cycle is the same in every kind of pool.
class LifeCycle : public testing::TestWithParam<std::unique_ptr<ExecutorService> (*)()> {
 protected:
  Gate gate_;
  Log<int> log_;
  Log<DropReason> drops_;
  std::unique_ptr<ExecutorService> pool_ = GetParam()();
};

constexpr std::array kKinds = {"Threads", "Scheduled", "ForkJoin"};
INSTANTIATE_TEST_SUITE_P(
    Pools, LifeCycle,
    testing::Values(
        NewSingleThreadExecutor,
        []() -> std::unique_ptr<ExecutorService> { return NewSingleThreadScheduledExecutor(); },
        []() -> std::unique_ptr<ExecutorService> { return NewWorkStealingPool(1); }),
    [](const auto& kind) { return kKinds[kind.index]; });

TEST_P(LifeCycle, ShutdownFinishesTheQueue) {
  Future<StopReason> held = pool_->Submit(gate_.Hold());
  pool_->Execute(log_.Adding(1));
  pool_->NotifyWhenTerminated(log_.Adding(2));
  EXPECT_FALSE(pool_->IsShutdown());
  pool_->Shutdown();
  pool_->Shutdown();
  EXPECT_TRUE(pool_->IsShutdown());
  EXPECT_FALSE(pool_->AwaitTermination(0s));
  EXPECT_FALSE(pool_->IsTerminated());
  gate_.Open();
  EXPECT_TRUE(pool_->AwaitTermination(std::chrono::hours::max()));
  EXPECT_TRUE(pool_->IsTerminated());
  EXPECT_EQ(held.Get(), StopReason::kNone);
  log_.Await(2);
  pool_->NotifyWhenTerminated(log_.Adding(3));
  EXPECT_THAT(log_.entries(), ElementsAre(1, 2, 3));
}

TEST_P(LifeCycle, AnUnusedPoolTerminatesAtOnceAndStaysSo) {
  pool_->Shutdown();
  EXPECT_TRUE(pool_->AwaitTermination(0s));
  EXPECT_TRUE(pool_->ShutdownNow().empty());
  EXPECT_EQ(pool_->Stats().state, PoolState::kTerminated);
  EXPECT_FALSE(pool_->Reserve());
}

TEST_P(LifeCycle, ShutdownNowStopsTheRunningAndHandsBackTheRest) {
  Future<StopReason> held = pool_->Submit(gate_.Hold());
  ASSERT_TRUE(gate_.Reached());
  Future<int> rescued = pool_->Submit([] { return 1; });
  Future<int> abandoned = pool_->Submit([] { return 2; });
  std::vector<Task> returned = pool_->ShutdownNow();
  EXPECT_EQ(held.Get(), StopReason::kShutdown);
  ASSERT_EQ(returned.size(), 2);
  NewCachedThreadPool()->Execute(std::move(returned[0]));
  returned.clear();
  EXPECT_EQ(rescued.Get(0s), 1);
  EXPECT_EQ(abandoned.Status(), FutureStatus::kReturned);
}

TEST_P(LifeCycle, ATicketDelaysTermination) {
  Ticket ticket = pool_->Reserve();
  pool_->Shutdown();
  for (const int n : {1, 2}) pool_->Redeem(ticket, log_.Adding(n));
  EXPECT_THAT(log_.Await(2), ElementsAre(1, 2));
  EXPECT_FALSE(pool_->AwaitTermination(1ms));
  ticket = {};
  EXPECT_TRUE(pool_->AwaitTermination(kPatience));
}

TEST_P(LifeCycle, ShutdownNowRevokesTickets) {
  const Ticket ticket = pool_->Reserve();
  pool_->ShutdownNow();
  EXPECT_TRUE(pool_->AwaitTermination(kPatience));
  pool_->Redeem(ticket, DropSpy{&drops_});
  EXPECT_THAT(drops_.entries(), ElementsAre(DropReason::kReturned));
  pool_.reset();
}

TEST_P(LifeCycle, TheDestructorRunsEverythingEvenIfPaused) {
  pool_->Pause();
  for (const int n : {1, 2, 3}) pool_->Execute(log_.Adding(n));
  pool_.reset();
  EXPECT_THAT(log_.entries(), ElementsAre(1, 2, 3));
}

TEST_P(LifeCycle, ATaskMayDestroyItsOwnPool) {
  std::shared_ptr<ExecutorService> shared = std::move(pool_);
  shared->Execute(gate_.Hold());
  shared->Execute([shared] {});
  Future<int> later = shared->Submit([] { return 1; });
  shared.reset();
  gate_.Open();
  EXPECT_EQ(later.Get(), 1);
}

TEST_P(LifeCycle, AStopRequestNeverReachesTheNextTask) {
  pool_->Pause();
  pool_->Execute([] { this_task::Stop().RequestStop(StopReason::kTimedOut); });
  Future<bool> next = pool_->Submit([](StopToken stop) { return stop.StopRequested(); });
  pool_->Resume();
  EXPECT_FALSE(next.Get());
}

TEST_P(LifeCycle, TheReadyMadePoolsAreBounded) {
  pool_->Pause();
  for (size_t i = 0; i < kDefaultQueueCapacity; ++i) pool_->Execute([] {});
  EXPECT_THAT([&] { pool_->Execute([] {}); }, IsRejected(Admission::kRejected));
}

TEST(CachedThreadPool, ReusesIdleThreadsAndIsBounded) {
  Gate gate;
  const auto pool = NewCachedThreadPool(3);
  pool->Execute([] {});
  ASSERT_TRUE(Settles(*pool, 1, 0, 0));
  pool->Execute(gate.Hold());
  EXPECT_EQ(pool->Stats().threads, 1);
  for (int i = 0; i < 2; ++i) pool->Execute(gate.Hold());
  EXPECT_THROW(pool->Execute([] {}), RejectedError);
  gate.Open();
  EXPECT_THROW(NewFixedThreadPool(0), std::invalid_argument);
}

}  // namespace
}  // namespace spool
