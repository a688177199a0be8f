// Priorities, keys and dependencies.

#include "tests/server/engine/fixture.h"

namespace spool::server {

namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

SubmitSpec Keys(const std::vector<std::string>& keys) {
  return {.body = {.keys = Inputs::Pack(keys)}};
}
SubmitSpec After(std::vector<TaskId> ids) { return {.body = {.after = std::move(ids)}}; }

TEST_F(EngineTest, HigherPrioritiesStartFirstAcrossARestartToo) {
  CreatePool({.core_threads = 1});
  ASSERT_OK(pools().SetPaused("p", true));
  const TaskId low = Submit("echo", {"low"}, {.priority = -1})->Id();
  Submit("echo", {"1", "2"})->Id();
  Submit("echo", {"high"}, {.priority = 7})->Id();
  Crash();
  ASSERT_OK(pools().SetPaused("p", false));
  Wait(low);
  EXPECT_THAT(catalog_.started(), ElementsAre("high", "1", "2", "low"));
}

TEST_F(EngineTest, DiscardOldestDropsTheOldestOfTheLowestPriority) {
  CreatePool({.core_threads = 1, .queue_capacity = 3, .on_full = OnFull::kDiscardOldest});
  Hold("busy");
  Submit("echo", {"high"}, {.priority = 1});
  const auto low = Submit("echo", {"older", "newer"});
  Submit("echo", {"last"});
  EXPECT_EQ(low->Finished(0).state, TaskState::kDiscarded);
  EXPECT_EQ(Submit("echo", {"lowest"}, {.priority = -1})->Finished().state, TaskState::kDiscarded);
  EXPECT_EQ(Info().counts[TaskState::kDiscarded], 2);
}

TEST_P(EitherStorageTest, TasksOfAKeyWaitInOrderWithoutAThreadOrSlowingOthers) {
  CreatePool({.core_threads = 2});
  for (const char* input : {"a2", "a3", "b", "none"}) catalog_.LetGo(input);
  const auto answers =
      Submit("hold", {"a1", "a2", "b", "a3", "none"}, Keys({"a", "a", "b", "a", ""}));
  answers->Finished(2);
  answers->Finished(4);
  EXPECT_EQ(Get(answers->Id(1)).waiting_for, "earlier tasks with the key \"a\"");
  catalog_.LetGo("a1");
  answers->Finished(3);
  EXPECT_EQ(catalog_.started()[3], "a2");
}

TEST_F(EngineTest, AKeyIsHeldThroughRetriesAndACrash) {
  CreatePool({.retries = 1});
  const TaskId first = Submit("fail", {"first"}, Keys({"k"}))->Id();
  const TaskId second = Submit("echo", {"second"}, Keys({"k"}))->Id();
  ASSERT_TRUE(Eventually([&] { return Get(first).state == TaskState::kWaiting; }));
  Restart();
  EXPECT_EQ(Get(second).state, TaskState::kWaiting);
  EndBackoff(first, 1);
  Wait(second);
  EXPECT_THAT(catalog_.started(), ElementsAre("first", "first", "second"));
  EXPECT_EQ(Get(first).key, "k");
}

TEST_F(EngineTest, AKeyIsHeldByATaskThatIgnoresItsTimeOut) {
  CreatePool({.timeout = 1s});
  const TaskId deaf = Submit("stubborn", {"deaf"}, Keys({"k"}))->Id();
  ASSERT_TRUE(Eventually([&] {
    Advance(1s);
    return Get(deaf).overdue;
  }));
  const auto next = Submit("echo", {"next"}, Keys({"k"}));
  EXPECT_EQ(Get(next->Id()).state, TaskState::kWaiting);
  catalog_.LetGo("deaf");
  EXPECT_EQ(next->Finished().output, "next");
}

TEST_F(EngineTest, AKeyPassesOnFromATaskThatIsRefusedDiscardedOrCancelled) {
  CreatePool({.core_threads = 1, .queue_capacity = 1});
  Hold("busy");
  Submit("echo", {"fills the queue"});
  EXPECT_EQ(Submit("echo", {"refused"}, Keys({"k"}))->Id(), 0);
  ASSERT_OK(pools().Update("p", [](PoolSettings& s) { s.on_full = OnFull::kDiscard; }));
  const auto answers =
      Submit("echo", {"discarded", "cancelled", "middle", "runs"}, Keys({"k", "k", "k", "k"}));
  EXPECT_EQ(answers->Finished(0).state, TaskState::kDiscarded);
  tasks().Cancel({answers->Id(2), 1});
  tasks().Cancel({answers->Id(1), 1});
  catalog_.LetGo("busy");
  answers->Finished(3);
  EXPECT_THAT(catalog_.started(), ElementsAre("busy", "fills the queue", "runs"));
}

TEST_F(EngineTest, TheNextOfAKeyAndADependantWaitForTheSync) {
  CreatePool({});
  const TaskId first = Submit("hold", {"first"}, Keys({"k"}))->Id();
  const auto keyed = Submit("echo", {"keyed"}, Keys({"k"}));
  const auto dependant = Submit("echo", {"dependant"}, After({first}));
  keyed->Id();
  dependant->Id();
  disk_->failing = true;
  catalog_.LetGo("first");
  ASSERT_TRUE(Eventually([&] { return !pools().Find("p").value()->recorder().Health().ok(); }));
  EXPECT_EQ(Info().waiting, 2);
  disk_->failing = false;
  EXPECT_EQ(keyed->Finished().state, TaskState::kSucceeded);
  EXPECT_EQ(dependant->Finished().state, TaskState::kSucceeded);
}

TEST_F(EngineTest, ADependantTakesResultsFromAnyPoolAcrossACrash) {
  CreatePool({});
  const TaskId done = Submit("echo", {"A"}, {.pool = "default"})->Finished().id;
  const TaskId running = Hold("B")->Id();
  const TaskId id =
      Submit("echo", {"="}, {.body = {.after = {running, done, running}}, .append_results = true})
          ->Id();
  Crash();
  EXPECT_EQ(Get(id).waiting_for, "1 of the 3 tasks that it comes after");
  catalog_.LetGo("B");
  EXPECT_EQ(Wait(id).output, "=BAB");
}

TEST_P(EitherStorageTest, AFailureEndsTheChainAtOnceAndEachNamesTheCause) {
  CreatePool({});
  const TaskId slow = Hold("slow")->Id();
  const TaskId root = Submit("refuse", {"no such file"}, {.delay = 1s})->Id();
  std::vector<TaskId> chain = {Submit("echo", {""}, After({slow, root}))->Id()};
  for (int i = 0; i < 3; ++i) chain.push_back(Submit("echo", {""}, After({chain.back()}))->Id());
  const auto cleanup =
      Submit("echo", {"ok"}, {.body = {.after = {chain.back()}}, .after_any_outcome = true});
  cleanup->Id();
  Advance(1s);
  EXPECT_EQ(cleanup->Finished().output, "ok");
  const std::string cause = "task " + std::to_string(root) + " ended as failed: no such file";
  EXPECT_EQ(Get(chain[0]).error, "not run, because " + cause);
  EXPECT_EQ(Get(chain[3]).error, "not run, because task " + std::to_string(chain[2]) +
                                     " ended as cancelled; the first cause: " + cause);
  EXPECT_EQ(Submit("echo", {""}, After({root}))->Finished().state, TaskState::kCancelled);
}

TEST_F(EngineTest, DeletingAPoolEndsTheDependantsOfItsTasksForGood) {
  CreatePool({});
  const TaskId deaf = Hold("deaf", "stubborn")->Id();
  const TaskId id = Submit("echo", {""}, {.pool = "default", .body = {.after = {deaf}}})->Id();
  ASSERT_OK(pools().Delete("p", true));
  disk_->failing = true;
  catalog_.LetGo("deaf");
  Restart();
  EXPECT_THAT(Wait(id).error, HasSubstr("its pool was deleted"));
}

TEST_F(EngineTest, KeyedTasksPassAFullWaitingListAtAConstantCostEach) {
  constexpr uint32_t kTasks = 100;
  CreatePool({.on_full = OnFull::kBlock, .storage = Storage::kMemory, .waiting_capacity = 2});
  const auto answers =
      Submit("echo", std::vector<std::string>(kTasks), Keys(std::vector<std::string>(kTasks, "k")));
  EXPECT_LT(answers->Finished(kTasks - 1).id, 4 * kTasks);
}

TEST_F(EngineTest, DependenciesThatCannotBeKeptAreRefusedOrNamed) {
  CreatePool({.storage = Storage::kMemory});
  EXPECT_EQ(ReasonOf(Submit("echo", {""}, After({999}))->Refusal()), Reason::kUnknownTask);
  EXPECT_THAT(Submit("echo", {""}, {.pool = "default", .body = {.after = {Hold("a")->Id()}}})
                  ->Refusal()
                  .ToString(),
              HasSubstr("memory pool"));
  const TaskId bare = Submit("echo", {"a"}, {.no_result = true})->Id();
  EXPECT_THAT(
      Submit("echo", {""}, {.body = {.after = {bare}}, .append_results = true})->Finished().error,
      HasSubstr("is gone"));
}

}  // namespace

}  // namespace spool::server
