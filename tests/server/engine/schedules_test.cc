#include "tests/server/engine/fixture.h"

namespace spool::server {

namespace {

using namespace std::chrono_literals;

TEST(RecurrenceTest, AFixedRateKeepsItsPhaseAndNeverBursts) {
  const ScheduleSettings settings{.repeat = Repeat::kFixedRate, .period = 10s};
  const auto plan = [&](Micros submitted, Micros finished) {
    const auto next = Recurrence::Of(settings)->After({}, WallTime(submitted), WallTime(finished));
    return std::pair(next.due.time_since_epoch() / 1s, next.missed);
  };
  EXPECT_THAT(plan(1s, 3s), ::testing::Pair(10, 0));
  EXPECT_THAT(plan(0s, 12s), ::testing::Pair(10, 0));
  EXPECT_THAT(plan(0s, 35s), ::testing::Pair(30, 2));
  EXPECT_THAT(plan(105s, 106s), ::testing::Pair(110, 10));
  EXPECT_THAT(plan(-60s, -59s), ::testing::Pair(10, 0));
}

TEST(RecurrenceTest, CronSkipsAndCountsAsAFixedRateDoes) {
  const auto cron = Recurrence::Of({.repeat = Repeat::kCron, .cron = "*/10 * * * *"}).value();
  const auto rate = Recurrence::Of({.repeat = Repeat::kFixedRate, .period = 10min}).value();
  for (WallTime submitted; submitted < WallTime(1h); submitted += 5min) {
    for (WallTime finished = submitted; finished < WallTime(2h); finished += 5min) {
      EXPECT_EQ(cron.After({}, submitted, finished).due, rate.After({}, submitted, finished).due);
      EXPECT_EQ(cron.After({}, submitted, finished).missed,
                rate.After({}, submitted, finished).missed);
    }
  }
}

class ScheduleTest : public EngineTest {
 protected:
  ScheduleTest() { CreatePool({}); }

  void Create(const std::string& type, Repeat repeat) {
    ASSERT_OK(schedules().Create(
        "s", {.pool = "p", .type = type, .input = "in", .repeat = repeat, .period = 1min}));
  }

  ScheduleInfo AwaitRuns(uint64_t runs) {
    EXPECT_TRUE(Eventually([&] { return schedules().Get("s")->runs >= runs; }));
    return schedules().Get("s").value();
  }

  void AwaitStarts(size_t starts) {
    ASSERT_TRUE(Eventually([&] { return catalog_.started().size() >= starts; }));
  }
};

TEST_F(ScheduleTest, AFixedRateGoesOnAfterAFailure) {
  const WallTime start = Now();
  Create("fail", Repeat::kFixedRate);
  EXPECT_EQ(AwaitRuns(1).next_run, start + 1min);
  Advance(1min);
  const ScheduleInfo schedule = AwaitRuns(2);
  EXPECT_EQ(schedule.last_state, TaskState::kFailed);
  EXPECT_EQ(Get(schedule.last_task_id).error, "in");
}

TEST_F(ScheduleTest, AFixedDelayCountsFromTheEndAndRunsNeverOverlap) {
  Create("hold", Repeat::kFixedDelay);
  AwaitStarts(1);
  Advance(5min);
  catalog_.LetGo("in");
  EXPECT_EQ(AwaitRuns(1).next_run, Now() + 1min);
  EXPECT_EQ(catalog_.started().size(), 1);
}

TEST_F(ScheduleTest, AfterDowntimeThereIsOneRunAndTheRestAreCounted) {
  Create("echo", Repeat::kFixedRate);
  AwaitRuns(1);
  Stop();
  Advance(10min + 30s);
  Start();
  const ScheduleInfo schedule = AwaitRuns(2);
  EXPECT_EQ(schedule.missed, 9);
  EXPECT_EQ(schedule.next_run, Now() + 30s);
}

TEST_F(ScheduleTest, ACronScheduleKeepsItsZoneAndItsOptionsAcrossACrash) {
  const ScheduleSettings settings{.pool = "p",
                                  .type = "echo",
                                  .repeat = Repeat::kCron,
                                  .cron = "0 9 * * *",
                                  .time_zone = "Asia/Kolkata",
                                  .attempts = {.retries = 2},
                                  .priority = -3,
                                  .key = "k"};
  const WallTime first = schedules().Create("s", settings)->next_run.value();
  EXPECT_EQ(first.time_since_epoch() % 24h, 3h + 30min);
  Crash();
  EXPECT_EQ(schedules().Get("s")->settings, settings);
  ASSERT_TRUE(Eventually([&] {
    Advance(std::max<Micros>(first - Now(), 1s));
    return schedules().Get("s")->runs == 1;
  }));
  EXPECT_EQ(AwaitRuns(1).next_run, first + 24h);
  EXPECT_EQ(Get(AwaitRuns(1).last_task_id).options.priority, -3);
}

TEST_F(ScheduleTest, ACrashJustAfterARunStillMakesUpForTheDowntime) {
  Create("echo", Repeat::kFixedRate);
  AwaitRuns(1);
  disk_->failing = true;
  Stop();
  Advance(10min + 30s);
  Start();
  EXPECT_EQ(AwaitRuns(2).missed, 9);
}

TEST_F(ScheduleTest, ARunCaughtInACrashIsResumedAndNotDoubled) {
  Create("hold", Repeat::kFixedRate);
  ASSERT_TRUE(Eventually([&] { return List().size() == 1; }));
  Crash();
  catalog_.LetGo("in");
  AwaitRuns(1);
  EXPECT_EQ(List().size(), 1);
}

TEST_F(ScheduleTest, ShutdownStopsItAndDeletingThePoolRemovesIt) {
  Create("echo", Repeat::kFixedRate);
  AwaitRuns(1);
  ASSERT_OK(pools().Shutdown("p"));
  AwaitTermination();
  CreatePool({});
  Crash();
  EXPECT_EQ(schedules().Get("s")->next_run, std::nullopt);
  ASSERT_OK(pools().Delete("p", true));
  Crash();
  EXPECT_TRUE(absl::IsNotFound(schedules().Get("s").status()));
}

TEST_F(ScheduleTest, DeletingLeavesTheRunUnderWayAlone) {
  Create("hold", Repeat::kFixedRate);
  ASSERT_TRUE(Eventually([&] { return List().size() == 1; }));
  ASSERT_OK(schedules().Delete("s"));
  catalog_.LetGo("in");
  EXPECT_EQ(Wait(List().front()).state, TaskState::kSucceeded);
  Restart();
  EXPECT_TRUE(absl::IsNotFound(schedules().Delete("s")));
}

TEST_F(ScheduleTest, ImpossibleAndClashingSchedulesAreRefused) {
  const auto reason = [&](const ScheduleSettings& settings) {
    return ReasonOf(schedules().Create("s", settings).status());
  };
  EXPECT_EQ(reason({.pool = "p", .type = "echo"}), Reason::kInvalid);
  EXPECT_EQ(reason({.pool = "q", .type = "echo", .period = 1s}), Reason::kUnknownPool);
  EXPECT_EQ(reason({.pool = "p", .type = "ohce", .period = 1s}), Reason::kUnknownType);
  Create("echo", Repeat::kFixedRate);
  Create("echo", Repeat::kFixedRate);
  EXPECT_TRUE(absl::IsAlreadyExists(
      schedules().Create("s", {.pool = "p", .type = "echo", .period = 1s}).status()));
}

}  // namespace

}  // namespace spool::server
