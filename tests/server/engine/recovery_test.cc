// Restarts, crashes, drains and a disk that fails.

#include "tests/server/engine/fixture.h"

namespace spool::server {

namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;

TEST_F(EngineTest, ACrashRerunsExactlyTheTasksWithNoStoredOutcome) {
  CreatePool({.core_threads = 1});
  catalog_.LetGo("done");
  const auto answers = Submit("hold", {"done", "running", "queued"}, {.request_id = "r"});
  const TaskId first = answers->Finished(0).id;
  ASSERT_TRUE(Eventually([&] { return catalog_.started().size() == 2; }));
  disk_->failing = true;
  Stop();
  catalog_.LetGo("running");
  catalog_.LetGo("queued");
  Start();
  EXPECT_EQ(Wait(first + 2).output, "queued");
  EXPECT_EQ(Get(first).output, "done");
  EXPECT_THAT(catalog_.started(), ElementsAre("done", "running", "running", "queued"));
  EXPECT_EQ(Submit("hold", {"done", "running", "queued"}, {.request_id = "r"})->Id(), first);
  EXPECT_EQ(Info().counts.accepted, 3);
  EXPECT_EQ(Info().counts[TaskState::kSucceeded], 3);
}

TEST_F(EngineTest, APurgedTaskIsNotRunAgainWithTheRestOfItsBatch) {
  CreatePool({.core_threads = 1});
  catalog_.LetGo("done");
  const TaskId done = Submit("hold", {"done", "running"})->Finished(0).id;
  ASSERT_OK(tasks().Purge("p", {}));
  Crash();
  catalog_.LetGo("running");
  Wait(done + 1);
  EXPECT_EQ(std::ranges::count(catalog_.started(), "done"), 1);
}

TEST_P(EitherStorageTest, IdsAreNeverReused) {
  CreatePool({});
  const TaskId first = Submit("echo", {""})->Id();
  Restart();
  EXPECT_EQ(Submit("echo", {""})->Id(), first + 1);
  Crash();
  EXPECT_GT(Submit("echo", {""})->Id(), first + 1);
}

TEST_F(EngineTest, AMemoryPoolComesBackEmpty) {
  CreatePool({.core_threads = 3, .storage = Storage::kMemory});
  Submit("echo", {"a"})->Finished();
  Restart();
  EXPECT_EQ(Info().settings.core_threads, 3);
  EXPECT_THAT(List(), ElementsAre());
}

TEST_F(EngineTest, DelaysAndAShutdownOutlastACrash) {
  CreatePool({});
  const TaskId id = Submit("echo", {"a"}, {.delay = 1h})->Id();
  ASSERT_OK(pools().Shutdown("p"));
  Advance(30min);
  Crash();
  EXPECT_EQ(Info().state, PoolState::kShutdown);
  EXPECT_EQ(Get(id).state, TaskState::kWaiting);
  Advance(30min);
  AwaitTermination();
  EXPECT_EQ(Get(id).output, "a");
}

TEST_F(EngineTest, NothingRunsAgainInAPoolThatWasStopping) {
  CreatePool({});
  const TaskId id = Hold("deaf", "stubborn")->Id();
  ASSERT_OK(pools().ShutdownNow("p"));
  disk_->failing = true;
  catalog_.LetGo("deaf");
  Restart();
  AwaitTermination();
  EXPECT_EQ(Get(id).state, TaskState::kCancelled);
  EXPECT_EQ(catalog_.started().size(), 1);
}

TEST_F(EngineTest, ACancelOfARunningTaskOutlastsACrash) {
  CreatePool({});
  const TaskId id = Hold("deaf", "stubborn")->Id();
  tasks().Cancel({id, 1});
  ASSERT_OK(pools().context().recorder(Storage::kDisk).Flush());
  disk_->failing = true;
  catalog_.LetGo("deaf");
  Restart();
  EXPECT_EQ(Wait(id).state, TaskState::kCancelled);
  EXPECT_EQ(catalog_.started().size(), 1);
}

TEST_F(EngineTest, ATaskThatMetItsDeadlineToStartRunsAgainAfterIt) {
  CreatePool({.core_threads = 1});
  const TaskId id = Submit("hold", {"in time", "too late"}, {.start_within = 1s})->Id();
  ASSERT_TRUE(Eventually([&] { return catalog_.started().size() == 1; }));
  Stop();
  Advance(1h);
  catalog_.LetGo("in time");
  Start();
  EXPECT_EQ(Wait(id).state, TaskState::kSucceeded);
  EXPECT_EQ(Wait(id + 1).state, TaskState::kTimedOut);
}

TEST_F(EngineTest, ADrainWaitsForWhatAMemoryPoolsRateHoldsBackButNotForTomorrow) {
  CreatePool({.storage = Storage::kMemory, .rate = 1});
  Submit("echo", {"tomorrow"}, {.delay = 24h})->Id();
  Submit("echo", {"a", "b"})->Id();
  ASSERT_TRUE(Eventually([&] { return Info().waiting == 2; }));
  engine_->BeginDrain();
  EXPECT_FALSE(engine_->AwaitIdle(10ms));
  Advance(1s);
  EXPECT_TRUE(engine_->AwaitIdle(1min));
  EXPECT_EQ(catalog_.started().size(), 2);
}

TEST_F(EngineTest, AStoredTaskWaitsForItsPlugin) {
  CreatePool({});
  const TaskId id = Hold("a")->Id();
  catalog_.Remove("hold");
  Restart();
  EXPECT_EQ(Get(id).state, TaskState::kWaiting);
  EXPECT_THAT(Get(id).waiting_for, ::testing::HasSubstr("plugin"));
  catalog_.Restore("hold");
  catalog_.LetGo("a");
  Restart();
  EXPECT_EQ(Wait(id).output, "a");
}

TEST_F(EngineTest, ADrainLetsRunningTasksEndAndKeepsTheRestForTheNextStart) {
  CreatePool({.core_threads = 2});
  const auto ends = Hold("ends");
  const TaskId interrupted = Hold("interrupted")->Id();
  const TaskId queued = Submit("echo", {"queued"})->Id();
  engine_->BeginDrain();
  EXPECT_EQ(ReasonOf(Submit("echo", {"late"})->Refusal()), Reason::kDraining);
  catalog_.LetGo("ends");
  EXPECT_EQ(ends->Finished().state, TaskState::kSucceeded);
  EXPECT_FALSE(engine_->AwaitIdle(1ms));
  EXPECT_EQ(Get(queued).state, TaskState::kQueued);

  Restart();
  catalog_.LetGo("interrupted");
  EXPECT_EQ(Info().state, PoolState::kRunning);
  EXPECT_EQ(Wait(interrupted).state, TaskState::kSucceeded);
  EXPECT_EQ(Wait(interrupted).attempts, 1);
  EXPECT_EQ(Wait(queued).output, "queued");
}

TEST_F(EngineTest, AMemoryPoolWorksThroughItsQueueDuringADrain) {
  CreatePool({.core_threads = 1, .storage = Storage::kMemory});
  Hold("busy");
  const auto queued = Submit("echo", {"queued"});
  engine_->BeginDrain();
  catalog_.LetGo("busy");
  EXPECT_TRUE(engine_->AwaitIdle(1h));
  EXPECT_EQ(queued->Finished().output, "queued");
}

TEST_F(EngineTest, StopReportsATaskThatWillNotStop) {
  CreatePool({});
  Hold("deaf", "stubborn");
  EXPECT_FALSE(engine_->Stop());
  catalog_.LetGo("deaf");
}

TEST_F(EngineTest, AFailedSyncAcknowledgesNothingAndARetryFindsTheTask) {
  CreatePool({});
  const TaskId before = Submit("echo", {"before"})->Finished().id;
  disk_->failing = true;
  EXPECT_EQ(ReasonOf(Submit("echo", {"a"}, {.request_id = "r"})->Refusal()),
            Reason::kOutcomeUnknown);
  EXPECT_EQ(ReasonOf(Submit("echo", {"b"})->Refusal()), Reason::kStorageUnavailable);
  EXPECT_EQ(ReasonOf(pools().Shutdown("p").status()), Reason::kStorageUnavailable);
  EXPECT_EQ(Info().state, PoolState::kRunning);
  EXPECT_THAT(List(), ElementsAre(before));

  const auto retry = Submit("echo", {"a"}, {.request_id = "r"});
  disk_->failing = false;
  EXPECT_EQ(retry->Finished().output, "a");
  EXPECT_THAT(catalog_.started(), ElementsAre("before", "a"));
  EXPECT_EQ(Submit("echo", {"c"})->Finished().output, "c");
}

TEST_F(EngineTest, AnOutcomeIsNotShownUntilItIsStored) {
  CreatePool({});
  const auto answers = Hold("a");
  disk_->failing = true;
  catalog_.LetGo("a");
  ASSERT_TRUE(Eventually([&] { return !pools().Find("p").value()->recorder().Health().ok(); }));
  EXPECT_EQ(Get(answers->Id()).state, TaskState::kRunning);
  EXPECT_EQ(Info().counts[TaskState::kSucceeded], 0);
  disk_->failing = false;
  EXPECT_EQ(answers->Finished().output, "a");
}

}  // namespace

}  // namespace spool::server
