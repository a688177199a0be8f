// Time-outs, retries, replays, rates and watching.

#include "server/engine/backoff.h"
#include "server/engine/replays.h"
#include "tests/server/engine/fixture.h"

namespace spool::server {

namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(BackoffTest, ItDoublesUpToAnHourAndJitterOnlyLengthensIt) {
  EXPECT_EQ(Backoff(1s, 1, 0), 1s);
  EXPECT_EQ(Backoff(1s, 4, 0), 8s);
  EXPECT_EQ(Backoff(1s, 4, 1), 10s);
  EXPECT_EQ(Backoff(1s, 100, 0), 1h);
  EXPECT_EQ(Backoff(5h, 100, 0), 5h);
  EXPECT_EQ(Backoff(0s, 3, 1), 0s);
}

TEST_F(EngineTest, ARunningTaskShowsItsProgressAndAFinishedOneItsPluginsVersion) {
  CreatePool({});
  const TaskId id = Hold("a")->Id();
  ASSERT_TRUE(Eventually([&] { return Get(id).progress.has_value(); }));
  EXPECT_EQ(Get(id).progress.value().message, "half");
  catalog_.LetGo("a");
  Wait(id);
  EXPECT_EQ(Get(id).plugin_version, "1.0");
}

TEST_F(EngineTest, ATimeOutCountsFromTheStartOfEachAttempt) {
  CreatePool({.core_threads = 1, .timeout = 1min});
  const auto first = Hold("first");
  const auto second = Submit("hold", {"second"}, {.attempts = {.timeout = 0s}});
  Advance(1min);
  EXPECT_EQ(first->Finished().state, TaskState::kTimedOut);
  EXPECT_EQ(first->Finished().error, "timed out after 1m");
  ASSERT_TRUE(Eventually([&] { return catalog_.started().size() == 2; }));
  Advance(1h);
  catalog_.LetGo("second");
  EXPECT_EQ(second->Finished().state, TaskState::kSucceeded);
}

TEST_F(EngineTest, ADeadlineToStartEndsQueuedAndWaitingTasksButNotRunningOnes) {
  CreatePool({.core_threads = 1});
  const auto answers = Submit("hold", {"running", "queued"}, {.start_within = 1min});
  const auto waiting =
      Submit("echo", {"w"}, {.body = {.after = {answers->Id()}}, .start_within = 1min});
  waiting->Id();
  ASSERT_TRUE(Eventually([&] { return catalog_.started().size() == 1; }));
  Advance(1min);
  EXPECT_EQ(answers->Finished(1).state, TaskState::kTimedOut);
  EXPECT_EQ(waiting->Finished().error, "not started by its deadline");
  EXPECT_FALSE(Get(answers->Id(0)).overdue);
  EXPECT_EQ(ReasonOf(Submit("echo", {""}, {.delay = 2s, .start_within = 1s})->Refusal()),
            Reason::kInvalid);
}

TEST_P(EitherStorageTest, RetriesBackOffAndEveryAttemptIsKept) {
  CreatePool({.retries = 5, .backoff = 10s});
  const TaskId id = Submit("flaky", {"why"})->Id();
  EndBackoff(id, 1);
  EndBackoff(id, 2);
  EXPECT_EQ(Wait(id).state, TaskState::kSucceeded);
  const TaskInfo task = Get(id);
  EXPECT_EQ(task.attempts, 3);
  ASSERT_EQ(task.retried.size(), 2);
  EXPECT_EQ(task.retried[1].error, "why");
  EXPECT_GE(task.retried[1].started, task.retried[0].finished + 10s);
  EXPECT_GE(task.started, task.retried[1].finished + 20s);
}

TEST_F(EngineTest, RetriesRunOutAndAPermanentErrorGetsNone) {
  CreatePool({.retries = 5, .backoff = 0s});
  EXPECT_EQ(Submit("fail", {""})->Finished().attempts, 6);
  EXPECT_EQ(Submit("fail", {""}, {.attempts = {.retries = 0}})->Finished().attempts, 1);
  EXPECT_EQ(Submit("refuse", {""})->Finished().attempts, 1);
  EXPECT_EQ(Info().counts[TaskState::kFailed], 3);
}

TEST_F(EngineTest, ABackOffOutlastsAShutdownAndACrash) {
  CreatePool({.retries = 1, .backoff = 1h});
  const TaskId id = Submit("fail", {"why"})->Id();
  ASSERT_TRUE(Eventually([&] { return Get(id).state == TaskState::kWaiting; }));
  ASSERT_OK(pools().Shutdown("p"));
  Crash();
  EXPECT_THAT(Get(id).waiting_for, HasSubstr("back-off"));
  EndBackoff(id, 1);
  AwaitTermination();
  EXPECT_EQ(Get(id).attempts, 2);
  EXPECT_EQ(catalog_.started().size(), 2);
}

TEST_F(EngineTest, ACancelEndsTheRetries) {
  CreatePool({.retries = 9});
  const auto answers = Submit("fail", {"why"});
  ASSERT_TRUE(Eventually([&] { return Get(answers->Id()).state == TaskState::kWaiting; }));
  tasks().Cancel({answers->Id(), 1});
  EXPECT_EQ(answers->Finished().state, TaskState::kCancelled);
  EXPECT_EQ(Get(answers->Id()).retried.size(), 1);
  EXPECT_EQ(Info().waiting, 0);
}

TEST_P(EitherStorageTest, AReplayIsANewTaskAndIsMadeOnce) {
  CreatePool({.core_threads = 1});
  const auto original = Hold("a");
  EXPECT_TRUE(absl::IsFailedPrecondition(ReplayTask(pools(), original->Id()).status()));
  tasks().Cancel({original->Id(), 1});
  original->Finished();
  catalog_.LetGo("a");
  const TaskId replay = ReplayTask(pools(), original->Id())->replay;
  EXPECT_EQ(Wait(replay).output, "a");
  ASSERT_OK(tasks().Purge("p", TaskState::kSucceeded));
  EXPECT_EQ(ReplayTask(pools(), original->Id())->replay, replay);
  EXPECT_EQ(Get(original->Id()).state, TaskState::kCancelled);
}

TEST_F(EngineTest, AFilterReplaysWhatMatchesAndMendsChains) {
  CreatePool({.timeout = 1s});
  Submit("fail", {"other"})->Finished();
  const TaskId first = Hold("a")->Id();
  const auto second = Submit("echo", {"b"}, {.body = {.after = {first}}, .append_results = true});
  second->Id();
  ASSERT_TRUE(Eventually([&] {
    Advance(1s);
    return IsFinal(Get(second->Id()).state);
  }));
  catalog_.LetGo("a");
  const ReplayFilter filter{
      .pool = "p",
      .states = {TaskState::kFailed, TaskState::kTimedOut, TaskState::kCancelled},
      .error_contains = "timed out",
      .before = 100};
  const std::vector<Replayed> replays = ReplayTasks(pools(), filter)->replays;
  ASSERT_EQ(replays.size(), 2);
  EXPECT_EQ(Wait(replays[1].replay).output, "ba");
  EXPECT_THAT(ReplayTasks(pools(), filter)->replays, ElementsAre());
}

TEST_F(EngineTest, ARateSpacesOutTasksThatWereAlreadyQueuedAndCanBeLifted) {
  CreatePool({.core_threads = 4});
  ASSERT_OK(pools().SetPaused("p", true));
  const auto answers = Submit("echo", std::vector<std::string>(6));
  ASSERT_OK(pools().Update("p", [](PoolSettings& settings) { settings.rate = 0.5; }));
  ASSERT_OK(pools().Shutdown("p"));
  ASSERT_OK(pools().SetPaused("p", false));
  for (size_t done = 1; done <= 3; ++done) {
    ASSERT_TRUE(Eventually([&] {
      return Info().counts[TaskState::kSucceeded] == done && Info().waiting == 6 - done;
    }));
    Advance(done < 3 ? 2s : 0s);
  }
  EXPECT_EQ(Get(List(TaskState::kWaiting).front()).waiting_for, "the pool's rate limit");
  Restart();
  EXPECT_EQ(Info().settings.rate, 0.5);
  ASSERT_OK(pools().Update("p", [](PoolSettings& settings) { settings.rate.reset(); }));
  AwaitTermination();
  EXPECT_EQ(Info().counts[TaskState::kSucceeded], 6);
}

TEST_F(EngineTest, CancellingTheTaskWhoseTurnItIsDoesNotStallTheRate) {
  CreatePool({.core_threads = 1, .rate = 1});
  const auto answers = Submit("echo", {"first", "cancelled", "last"});
  ASSERT_TRUE(Eventually([&] { return Info().waiting == 2 && Info().active == 0; }));
  ASSERT_OK(pools().SetPaused("p", true));
  Advance(1h);
  ASSERT_TRUE(Eventually([&] { return Info().queued == 1; }));
  tasks().Cancel({answers->Id(1), 1});
  ASSERT_OK(pools().SetPaused("p", false));
  EXPECT_EQ(answers->Finished(2).output, "last");
}

TEST_F(EngineTest, TomorrowsWorkDoesNotBlockTodaysUnderARate) {
  CreatePool({.waiting_capacity = 1, .rate = 100});
  Submit("echo", {"tomorrow"}, {.delay = 24h})->Id();
  EXPECT_NE(Submit("echo", {"today"})->Id(), 0);
}

TEST_F(EngineTest, AWatcherSeesEveryChangeInOrder) {
  CreatePool({.retries = 1});
  const auto backlog = std::make_shared<ChangeBacklog>([] {});
  pools().Find("p").value()->changes().Subscribe(backlog);
  const TaskId id = Submit("fail", {"why"}, {.delay = 1s})->Id();
  Advance(1s);
  EndBackoff(id, 1);
  Wait(id);
  std::vector<std::string> states;
  for (const TaskChange& change : backlog->Take().changes)
    states.emplace_back(NameOf(change.state));
  EXPECT_THAT(states, ElementsAre("waiting", "queued", "running", "waiting", "queued", "running",
                                  "failed"));
}

TEST(ChangeFeedTest, AWatcherThatFallsBehindIsToldHowMuchItMissed) {
  constexpr uint64_t kChanges = 10'000;
  ChangeFeed feed;
  const auto backlog = std::make_shared<ChangeBacklog>([] {});
  feed.Subscribe(backlog);
  for (TaskId id = 0; id < kChanges; ++id)
    feed.Publish({.id = id, .error = std::string(4096, 'x')});
  uint64_t seen = 0;
  ChangeBacklog::Page page;
  while (page.missed == 0) {
    page = backlog->Take();
    ASSERT_FALSE(page.empty());
    for (const TaskChange& change : page.changes) EXPECT_EQ(change.id, seen++);
  }
  EXPECT_EQ(seen + page.missed, kChanges);
}

}  // namespace

}  // namespace spool::server
