#include "spool/timer_queue.h"

#include <algorithm>
#include <memory>
#include <random>

#include "tests/core/testing.h"

namespace spool {
namespace {

using testing::ElementsAre;

class TimerQueueTest : public testing::Test {
 protected:
  ManualClock clock_;
  Log<int> log_;
  Log<DropReason> drops_;
  std::optional<TimerQueue> timers_{clock_};
};

TEST_F(TimerQueueTest, RunsWhatIsLeftInOrderOfTimeThenOfScheduling) {
  std::mt19937 random(1);
  std::vector<std::pair<unsigned, int>> kept;
  std::vector<TimerId> doomed;
  for (int n = 0; n < 20'000; ++n) {
    const unsigned seconds = 1 + random() % 50;
    const TimerId timer = timers_->Schedule(TimePoint(seconds * 1s), log_.Adding(n));
    if (random() % 20 == 0) {
      kept.emplace_back(seconds, n);
    } else {
      doomed.push_back(timer);
    }
    if (n % 5000 != 4999) continue;
    std::ranges::shuffle(doomed, random);
    for (const TimerId each : std::exchange(doomed, {})) ASSERT_TRUE(timers_->Cancel(each));
  }
  clock_.Advance(1min);
  std::ranges::sort(kept);
  std::vector<int> expected(kept.size());
  std::ranges::transform(kept, expected.begin(), [](const auto& each) { return each.second; });
  EXPECT_EQ(log_.Await(expected.size()), expected);
}

TEST_F(TimerQueueTest, AnEarlierTimerWakesTheThreadAndNoneRunsEarly) {
  timers_->Schedule(TimePoint::max(), log_.Adding(3));
  const TimerId late = timers_->Schedule(TimePoint(1s + 1ns), log_.Adding(2));
  timers_->Schedule(TimePoint::min(), log_.Adding(0));
  log_.Await(1);
  timers_->Schedule(TimePoint(1s), log_.Adding(1));
  clock_.Advance(1s);
  EXPECT_THAT(log_.Await(2), ElementsAre(0, 1));
  EXPECT_TRUE(timers_->Cancel(late));
}

TEST_F(TimerQueueTest, AStaleIdCancelsNothing) {
  const TimerId first = timers_->Schedule(TimePoint(1s), DropSpy{&drops_});
  EXPECT_TRUE(timers_->Cancel(first));
  const TimerId second = timers_->Schedule(TimePoint(1s), DropSpy{&drops_});
  for (const TimerId stale : {first, TimerId(), TimerId{UINT64_MAX}})
    EXPECT_FALSE(timers_->Cancel(stale));
  EXPECT_NE(first, second);
  timers_.reset();
  EXPECT_THAT(drops_.entries(), ElementsAre(DropReason::kCancelled, DropReason::kCancelled));
}

TEST_F(TimerQueueTest, CancelDoesNotWaitForARunningCallback) {
  Gate gate;
  const TimerId timer = timers_->Schedule(TimePoint(), gate.Hold());
  ASSERT_TRUE(gate.Reached());
  EXPECT_FALSE(timers_->Cancel(timer));
  gate.Open();
  timers_.reset();
}

TEST(TimerQueue, ACallbackMayScheduleAndMayDestroyTheQueue) {
  auto timers = std::make_shared<TimerQueue>();
  auto [promise, future] = Promise<void>::Make();
  const TimePoint due = Deadline(2ms);
  Gate gate;
  timers->Schedule(TimePoint(), gate.Hold());
  timers->Schedule(TimePoint(), [timers, due, promise = std::move(promise)]() mutable {
    timers->Schedule(due, [timers, promise = std::move(promise)]() mutable {
      timers.reset();
      promise.SetValue();
    });
  });
  timers.reset();
  gate.Open();
  future.Get();
  EXPECT_GE(std::chrono::steady_clock::now(), due);
}

}  // namespace
}  // namespace spool
