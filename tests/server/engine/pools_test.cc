// Pools: their settings and their life cycle.

#include "server/engine/limits.h"
#include "tests/server/engine/fixture.h"

namespace spool::server {

namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(ResolveTest, AutomaticSizesFollowTheMachineAndEachOther) {
  const Machine machine{.cpus = 8, .memory_limit = 512 * kMiB};
  const PoolSettings plain = Resolve({}, machine).value();
  EXPECT_EQ(plain.core_threads, 8);
  EXPECT_EQ(plain.max_threads, 8);
  EXPECT_EQ(plain.queue_capacity, 100'000);
  EXPECT_EQ(plain.input_budget, 128 * kMiB);
  EXPECT_EQ(plain.retention, 24h);
  EXPECT_EQ(Resolve({.max_threads = 3}, machine)->core_threads, 3);
  EXPECT_EQ(Resolve({.core_threads = 0}, machine)->max_threads, 1);
  EXPECT_EQ(Resolve({.kind = PoolKind::kForkJoin}, machine)->parallelism, 8);
}

TEST(ResolveTest, APresetGivesDefaultsThatSettingsOverride) {
  const PoolSettings cached = Resolve({.preset = Preset::kCached}, {}).value();
  EXPECT_EQ(cached.core_threads, 0);
  EXPECT_EQ(cached.max_threads, 256);
  EXPECT_EQ(cached.queue_capacity, 0);
  EXPECT_EQ(Resolve({.preset = Preset::kCached, .max_threads = 9}, {})->max_threads, 9);
  EXPECT_EQ(Resolve({.preset = Preset::kFixed, .max_threads = 9}, {})->core_threads, 9);
  EXPECT_EQ(Resolve({.preset = Preset::kSingle}, {.cpus = 8})->max_threads, 1);
  EXPECT_EQ(Resolve({.preset = Preset::kWorkStealing}, {})->async_mode, true);
}

TEST_F(EngineTest, ImpossibleSettingsAreRefusedByName) {
  const std::vector<std::pair<PoolSettings, std::string>> cases = {
      {{.core_threads = 9, .max_threads = 3}, "max threads"},
      {{.max_threads = 0}, "max threads"},
      {{.core_threads = kMaxPoolThreads + 1}, "at most 4096 threads"},
      {{.queue_capacity = 0, .on_full = OnFull::kDiscardOldest}, "discard"},
      {{.parallelism = 2}, "parallelism"},
      {{.kind = PoolKind::kForkJoin, .core_threads = 2}, "core_threads"},
      {{.kind = PoolKind::kScheduled, .max_threads = 2}, "max_threads"},
      {{.kind = PoolKind::kForkJoin, .preset = Preset::kCached}, "preset"},
      {{.retention = -1s}, "retention"},
      {{.input_budget = 0}, "input_budget"}};
  for (const auto& [settings, word] : cases) {
    const absl::Status status = pools().Create("p", settings).status();
    EXPECT_EQ(ReasonOf(status), Reason::kInvalid) << word;
    EXPECT_THAT(status.ToString(), HasSubstr(word));
  }
  EXPECT_EQ(ReasonOf(pools().Create("no spaces", {}).status()), Reason::kInvalid);
  EXPECT_EQ(pools().List().size(), 1);
}

TEST_F(EngineTest, CreatingAPoolAgainSucceedsOnlyIfItIsTheSame) {
  CreatePool({.core_threads = 3});
  ASSERT_OK(pools().Create("p", {.core_threads = 3}));
  EXPECT_TRUE(absl::IsAlreadyExists(pools().Create("p", {.core_threads = 4}).status()));
}

TEST_F(EngineTest, AnUpdateIsAppliedWholeOrNotAtAll) {
  CreatePool({.core_threads = 1, .max_threads = 1});
  Hold("first");
  const auto second = Submit("hold", {"second"});
  EXPECT_FALSE(pools().Update("p", [](PoolSettings& s) { s.core_threads = 2; }).ok());
  EXPECT_FALSE(pools().Update("p", [](PoolSettings& s) { s.storage = Storage::kMemory; }).ok());
  EXPECT_EQ(Info().settings.core_threads, 1);
  ASSERT_OK(pools().Update("p", [](PoolSettings& s) { s.core_threads = s.max_threads = 2; }));
  EXPECT_TRUE(Eventually([&] { return Get(second->Id()).state == TaskState::kRunning; }));
}

TEST_F(EngineTest, APausedPoolAcceptsAndStartsNothing) {
  CreatePool({});
  ASSERT_OK(pools().SetPaused("p", true));
  const TaskId id = Submit("echo", {"a"})->Id();
  Restart();
  EXPECT_TRUE(Info().paused);
  EXPECT_EQ(Info().queued, 1);
  ASSERT_OK(pools().SetPaused("p", false));
  EXPECT_EQ(Wait(id).output, "a");
}

TEST_P(EitherStorageTest, ShutdownFinishesQueuedAndDelayedTasks) {
  CreatePool({.core_threads = 1});
  Hold("busy");
  const auto queued = Submit("echo", {"queued"});
  const auto delayed = Submit("echo", {"delayed"}, {.delay = 1h});
  EXPECT_EQ(pools().Shutdown("p")->state, PoolState::kShutdown);
  EXPECT_EQ(ReasonOf(Submit("echo", {"late"})->Refusal()), Reason::kPoolShutDown);
  catalog_.LetGo("busy");
  queued->Finished();
  EXPECT_EQ(Info().state, PoolState::kShutdown);
  Advance(1h);
  AwaitTermination();
  EXPECT_EQ(Get(delayed->Id()).output, "delayed");
  EXPECT_EQ(Info().threads, 0);
}

TEST_P(EitherStorageTest, ShutdownNowStopsWhatRunsAndHandsBackTheRestWithTheirInputs) {
  CreatePool({.core_threads = 1});
  const TaskId running = Hold("busy")->Id();
  const TaskId delayed = Submit("echo", {"delayed"}, {.delay = 1h})->Id();
  const TaskId queued = Submit("echo", {"a", "b"})->Id();
  EXPECT_THAT(pools().ShutdownNow("p")->returned,
              ElementsAre(IdRange{queued, 2}, IdRange{delayed, 1}));
  EXPECT_THAT(List(TaskState::kReturned), ElementsAre(delayed, queued, queued + 1));
  EXPECT_EQ(Get(queued + 1).input, "b");
  AwaitTermination();
  EXPECT_EQ(Get(running).state, TaskState::kCancelled);
}

TEST_F(EngineTest, CreatingOverATerminatedPoolStartsAfreshAndKeepsOldResults) {
  CreatePool({});
  const TaskId old = Submit("echo", {"old"})->Id();
  ASSERT_OK(pools().Shutdown("p"));
  AwaitTermination();
  CreatePool({.storage = Storage::kMemory});
  EXPECT_EQ(Info().counts.accepted, 0);
  const TaskId fresh = Submit("echo", {"fresh"})->Finished().id;
  EXPECT_THAT(List(), ElementsAre(old, fresh));
}

TEST_F(EngineTest, DeletingNeedsTerminationOrForce) {
  CreatePool({});
  const TaskId done = Submit("echo", {"a"})->Finished().id;
  const auto deaf = Hold("deaf", "stubborn");
  EXPECT_TRUE(absl::IsFailedPrecondition(pools().Delete("p", false)));
  ASSERT_OK(pools().Delete("p", true));
  EXPECT_FALSE(tasks().Get(done, 0).ok());

  CreatePool({});
  catalog_.LetGo("deaf");
  deaf->Finished();
  Restart();
  EXPECT_THAT(List(), ElementsAre());
  EXPECT_EQ(Info().counts, TaskCounts());
}

TEST_F(EngineTest, ADeletedDefaultPoolStaysDeleted) {
  ASSERT_OK(pools().Delete("default", true));
  Restart();
  EXPECT_THAT(pools().List(), ElementsAre());
}

}  // namespace

}  // namespace spool::server
