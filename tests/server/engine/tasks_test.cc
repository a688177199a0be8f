// Accepted tasks: looking them up, cancelling them, and how long they are kept.

#include "tests/server/engine/fixture.h"

namespace spool::server {

namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

TEST_P(EitherStorageTest, AFailedTaskKeepsItsInputAndNamesItsError) {
  CreatePool({});
  const TaskInfo task = Wait(Submit("fail", {"broken"})->Id());
  EXPECT_EQ(task.state, TaskState::kFailed);
  EXPECT_EQ(task.error, "broken");
  EXPECT_EQ(task.input, "broken");
  EXPECT_EQ(task.attempts, 1);
  EXPECT_EQ(Get(task.id).input, "broken");
}

TEST_F(EngineTest, AnInventedIdIsNotFound) {
  for (const TaskId id : {TaskId{0}, TaskId{7}, ~TaskId{0}}) {
    EXPECT_TRUE(absl::IsNotFound(tasks().Get(id, 0).status()));
    EXPECT_FALSE(tasks().Cancel({id, 1}));
  }
}

TEST_P(EitherStorageTest, AResultOverTheReadersLimitIsLeftOut) {
  CreatePool({});
  const TaskId id = Submit("echo", {"12345"})->Finished().id;
  EXPECT_EQ(tasks().Get(id, 5)->output_state, OutputState::kInline);
  EXPECT_EQ(tasks().Get(id, 4)->output_state, OutputState::kStored);
  EXPECT_EQ(tasks().Get(id, 4)->output_size, 5);
}

TEST_F(EngineTest, NoResultKeepsOnlyTheOutcome) {
  CreatePool({});
  EXPECT_EQ(Wait(Submit("echo", {"a"}, {.no_result = true})->Id()).output_state,
            OutputState::kReleased);
  EXPECT_EQ(Wait(Submit("fail", {"why"}, {.no_result = true})->Id()).error, "why");
}

TEST_F(EngineTest, CancellingAQueuedTaskFreesItsPlaceAtOnce) {
  CreatePool({.core_threads = 1, .queue_capacity = 1});
  Hold("busy");
  const auto queued = Submit("echo", {"cancelled"});
  EXPECT_FALSE(tasks().Cancel({queued->Id(), 1}));
  EXPECT_NE(Submit("echo", {"next"})->Id(), 0);
  EXPECT_EQ(queued->Finished().state, TaskState::kCancelled);
  EXPECT_EQ(queued->Finished().attempts, 0);
}

TEST_F(EngineTest, CancellingARunningTaskDropsItsOutputAndSparesTheNext) {
  CreatePool({.core_threads = 1});
  const auto running = Hold("partial");
  const auto next = Submit("hold", {"next"});
  EXPECT_TRUE(tasks().Cancel({running->Id(), 1}));
  EXPECT_EQ(running->Finished().state, TaskState::kCancelled);
  EXPECT_EQ(running->Finished().output, "");
  ASSERT_TRUE(Eventually([&] { return Get(next->Id()).state == TaskState::kRunning; }));
  EXPECT_FALSE(Get(next->Id()).overdue);
}

TEST_F(EngineTest, ATaskThatIgnoresItsStopRequestIsOverdueUntilItReturns) {
  CreatePool({});
  const auto answers = Hold("deaf", "stubborn");
  tasks().Cancel({answers->Id(), 1});
  EXPECT_EQ(Get(answers->Id()).state, TaskState::kRunning);
  EXPECT_TRUE(Get(answers->Id()).overdue);
  catalog_.LetGo("deaf");
  EXPECT_EQ(answers->Finished().state, TaskState::kSucceeded);
}

TEST_F(EngineTest, CancellingTheLastWaitingTaskLetsAShutDownPoolTerminate) {
  CreatePool({});
  const auto answers = Submit("echo", {"a", "b"}, {.delay = 1h});
  ASSERT_OK(pools().Shutdown("p"));
  tasks().Cancel({answers->Id(0), 1});
  EXPECT_EQ(answers->Finished(0).state, TaskState::kCancelled);
  EXPECT_EQ(Info().state, PoolState::kShutdown);
  tasks().Cancel({answers->Id(1), 1});
  AwaitTermination();
  EXPECT_EQ(Info().waiting, 0);
}

TEST_P(EitherStorageTest, AListMergesLiveAndFinishedTasksInOrder) {
  CreatePool({.core_threads = 1});
  const TaskId failed = Submit("fail", {"x"})->Finished().id;
  catalog_.LetGo("done");
  const auto batch = Submit("hold", {"done", "running", "queued"});
  const TaskId done = batch->Finished(0).id;
  const TaskId waiting = Submit("echo", {"w"}, {.delay = 1h})->Id();
  ASSERT_TRUE(Eventually([&] { return Get(done + 1).state == TaskState::kRunning; }));

  EXPECT_THAT(List(), ElementsAre(failed, done, done + 1, done + 2, waiting));
  EXPECT_THAT(List({}, failed, 2), ElementsAre(done, done + 1));
  EXPECT_THAT(List({}, done + 1), ElementsAre(done + 2, waiting));
  EXPECT_THAT(List(TaskState::kFailed), ElementsAre(failed));
  EXPECT_THAT(List(TaskState::kQueued), ElementsAre(done + 2));
  EXPECT_THAT(List(TaskState::kWaiting), ElementsAre(waiting));
}

TEST_P(EitherStorageTest, AReleasedResultGoesAndItsOutcomeAndRequestIdStay) {
  CreatePool({});
  const auto answers = Submit("echo", {"a", "b", "c"}, {.request_id = "r"});
  for (uint32_t i = 0; i < 3; ++i) answers->Finished(i);
  tasks().Release({answers->Id(1), 1});
  Submit("echo", {"carries the release"})->Finished();
  EXPECT_EQ(Get(answers->Id(0)).output, "a");
  EXPECT_EQ(Get(answers->Id(1)).output_state, OutputState::kReleased);
  EXPECT_EQ(Get(answers->Id(2)).output, "c");
  EXPECT_EQ(Submit("echo", {"a", "b", "c"}, {.request_id = "r"})->Finished(1).id, answers->Id(1));
}

TEST_P(EitherStorageTest, PurgeForgetsOnlyFinishedTasksInTheGivenState) {
  CreatePool({});
  const TaskId failed = Submit("fail", {"x"})->Finished().id;
  catalog_.LetGo("done");
  const auto batch = Submit("hold", {"done", "running"});
  const TaskId done = batch->Finished(0).id;
  EXPECT_EQ(tasks().Purge("p", TaskState::kSucceeded).value(), 1);
  EXPECT_THAT(List(), ElementsAre(failed, done + 1));
  EXPECT_EQ(ReasonOf(tasks().Purge("p", TaskState::kRunning).status()), Reason::kInvalid);
  catalog_.LetGo("running");
  batch->Finished(1);
  EXPECT_EQ(tasks().Purge("p", {}).value(), 2);
  EXPECT_THAT(List(), IsEmpty());
}

TEST_P(EitherStorageTest, RetentionEndsFinishedTasksOnly) {
  CreatePool({.retention = 1h});
  const TaskId old = Submit("echo", {"a"}, {.request_id = "r"})->Finished().id;
  const TaskId running = Hold("busy")->Id();
  Advance(59min);
  const TaskId recent = Submit("echo", {"b"})->Finished().id;
  Advance(1min);
  ASSERT_TRUE(Eventually([&] {
    Advance(10ms);
    return !tasks().Get(old, 0).ok();
  }));
  EXPECT_THAT(List(), ElementsAre(running, recent));
  EXPECT_NE(Submit("echo", {"a"}, {.request_id = "r"})->Id(), old);
}

}  // namespace

}  // namespace spool::server
