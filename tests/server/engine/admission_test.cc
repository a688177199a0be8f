// What becomes of a submission: policies, budgets, delays and request ids.

#include "server/engine/limits.h"
#include "tests/server/engine/fixture.h"

namespace spool::server {

namespace {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

PoolSettings OneThread(size_t queue, OnFull on_full = OnFull::kAbort) {
  return {.core_threads = 1, .queue_capacity = queue, .on_full = on_full};
}

TEST_P(EitherStorageTest, ABatchTakesConsecutiveIdsAndEachTaskGetsItsOwnResult) {
  CreatePool({});
  const std::vector<std::string> inputs = {"a", "", std::string("\0\xff", 2),
                                           std::string(kMiB, 'x')};
  const auto answers = Submit("echo", inputs);
  for (uint32_t i = 0; i < inputs.size(); ++i) {
    EXPECT_EQ(answers->Id(i), answers->Id(0) + i);
    EXPECT_EQ(answers->Finished(i).output, inputs[i]);
    EXPECT_EQ(Get(answers->Id(i)).output, inputs[i]);
  }
  EXPECT_EQ(Info().counts.accepted, 4);
  EXPECT_EQ(Info().counts[TaskState::kSucceeded], 4);
  EXPECT_EQ(Info().input_bytes, 0);
}

TEST_P(EitherStorageTest, AFinishedTaskDoesNotWaitForASlowOneInItsBatch) {
  CreatePool({});
  catalog_.LetGo("quick");
  const auto answers = Submit("hold", {"slow", "quick"});
  EXPECT_EQ(answers->Finished(1).state, TaskState::kSucceeded);
  EXPECT_FALSE(IsFinal(Get(answers->Id(0)).state));
}

TEST_F(EngineTest, BadSubmissionsAreRefusedWithTheCause) {
  CreatePool({});
  EXPECT_THAT(Submit("echo", {"a"}, {.pool = "nope"})->Refusal().ToString(),
              HasSubstr("the pools are: default, p"));
  EXPECT_THAT(Submit("ehco", {"a"})->Refusal().ToString(), HasSubstr("echo, fail, flaky"));
  EXPECT_EQ(ReasonOf(Submit("echo", {})->Refusal()), Reason::kInvalid);
  EXPECT_EQ(ReasonOf(Submit("echo", {"a"}, {.delay = -1s})->Refusal()), Reason::kInvalid);
  EXPECT_EQ(ReasonOf(Submit("echo", {"a"}, {.request_id = std::string(257, 'r')})->Refusal()),
            Reason::kInvalid);
  EXPECT_EQ(ReasonOf(Submit("echo", std::vector<std::string>(kMaxBatchTasks + 1))->Refusal()),
            Reason::kTooLarge);
  EXPECT_EQ(Info().counts.accepted, 0);
}

TEST_F(EngineTest, AbortRefusesWhatDoesNotFitAndKeepsNothingOfIt) {
  CreatePool(OneThread(2));
  Hold("busy");
  const auto answers = Submit("echo", {"a", "b", "c", "d"});
  EXPECT_NE(answers->Id(1), 0);
  EXPECT_EQ(ReasonOf(answers->Refusal(2)), Reason::kPoolFull);
  EXPECT_EQ(ReasonOf(answers->Refusal(3)), Reason::kPoolFull);
  EXPECT_EQ(Info().rejected, 2);
  EXPECT_EQ(Info().input_bytes, std::string("busyab").size());
  EXPECT_EQ(List().size(), 3);
}

TEST_F(EngineTest, DiscardEndsTheNewTask) {
  CreatePool(OneThread(1, OnFull::kDiscard));
  Hold("busy");
  const auto answers = Submit("echo", {"kept", "dropped"});
  EXPECT_EQ(answers->Finished(1).state, TaskState::kDiscarded);
  EXPECT_EQ(Get(answers->Id(0)).state, TaskState::kQueued);
}

TEST_F(EngineTest, DiscardOldestEndsTheQueuedTask) {
  CreatePool(OneThread(1, OnFull::kDiscardOldest));
  Hold("busy");
  const auto answers = Submit("echo", {"dropped", "kept"});
  EXPECT_EQ(answers->Finished(0).state, TaskState::kDiscarded);
  EXPECT_EQ(Get(answers->Id(0)).input, "dropped");
  EXPECT_EQ(Get(answers->Id(1)).state, TaskState::kQueued);
}

TEST_F(EngineTest, CallerRunsHoldsTheSubmissionWhileTheTaskRunsOutsideThePool) {
  CreatePool(OneThread(0, OnFull::kCallerRuns));
  Hold("busy");
  const auto answers = Hold("outside");
  EXPECT_FALSE(answers->admitted);
  EXPECT_EQ(Info().active, 1);
  catalog_.LetGo("outside");
  EXPECT_TRUE(answers->Finished().caller_ran);
  EXPECT_TRUE(Eventually([&] { return answers->admitted.load(); }));
}

TEST_P(EitherStorageTest, BlockFeedsABatchLargerThanTheQueueThroughInOrder) {
  CreatePool(OneThread(2, OnFull::kBlock));
  Hold("busy");
  const auto answers = Submit("echo", {"1", "2", "3", "4", "5", "6"});
  EXPECT_NE(answers->Id(1), 0);
  EXPECT_FALSE(answers->admitted);
  catalog_.LetGo("busy");
  EXPECT_EQ(answers->Finished(5).output, "6");
  EXPECT_THAT(catalog_.started(), ElementsAre("busy", "1", "2", "3", "4", "5", "6"));
  EXPECT_EQ(Info().rejected, 0);
}

TEST_F(EngineTest, HeldSubmissionsAreWokenOneAtATimeAndInOrder) {
  constexpr uint32_t kHeld = 50;
  CreatePool(OneThread(1, OnFull::kBlock));
  Hold("busy");
  std::vector<std::string> inputs = {"busy"};
  std::shared_ptr<Answers> last;
  for (uint32_t i = 0; i < kHeld; ++i)
    last = Submit("echo", {inputs.emplace_back(std::to_string(i))});
  catalog_.LetGo("busy");
  EXPECT_LT(last->Finished().id, 4 * kHeld);  // Each try takes an id.
  EXPECT_EQ(catalog_.started(), inputs);
}

TEST_F(EngineTest, ARepeatedUploadNeedsNoRoom) {
  CreatePool({.input_budget = 10});
  const TaskId id = Submit("hold", {"abcdef"}, {.request_id = "r"})->Id();
  const auto repeat = Submit("hold", {}, {.announced_bytes = 6, .request_id = "r"});
  ASSERT_TRUE(repeat->ready_for_input);
  submissions_.back()->Supply("abcdef");
  EXPECT_EQ(repeat->Id(), id);
}

TEST_F(EngineTest, WaitForRoomOverridesThePolicyUntilShutdown) {
  CreatePool(OneThread(0, OnFull::kDiscard));
  Hold("busy");
  const auto answers = Submit("echo", {"a"}, {.wait_for_room = true});
  EXPECT_FALSE(answers->admitted);
  ASSERT_OK(pools().Shutdown("p"));
  EXPECT_EQ(ReasonOf(answers->Refusal()), Reason::kPoolShutDown);
}

TEST_F(EngineTest, AnAbandonedSubmissionLeavesNothingBehind) {
  CreatePool(OneThread(0, OnFull::kBlock));
  Hold("busy");
  Submit("echo", {"abandoned"}, {.request_id = "r"});
  AbandonSubmissions();
  const auto again = Submit("echo", {"other"}, {.request_id = "r"});
  catalog_.LetGo("busy");
  EXPECT_EQ(again->Finished().output, "other");
  EXPECT_THAT(catalog_.started(), ElementsAre("busy", "other"));
}

TEST_F(EngineTest, TheInputBudgetJudgesEachTaskByItself) {
  CreatePool({.core_threads = 1, .input_budget = 10});
  Hold("busy");
  const auto answers = Submit("echo", {"1234", "567", "over the budget", "89"});
  EXPECT_NE(answers->Id(0), 0);
  EXPECT_EQ(ReasonOf(answers->Refusal(1)), Reason::kPoolFull);
  EXPECT_EQ(ReasonOf(answers->Refusal(2)), Reason::kTooLarge);
  EXPECT_NE(answers->Id(3), 0);

  const auto patient = Submit("echo", {"0123456789"}, {.wait_for_room = true});
  EXPECT_FALSE(patient->admitted);
  catalog_.LetGo("busy");
  EXPECT_EQ(patient->Finished().output, "0123456789");
}

TEST_F(EngineTest, AnUploadHoldsItsWholeShareOfTheBudgetFromTheStart) {
  CreatePool({.input_budget = 10});
  const auto first = Submit("echo", {}, {.announced_bytes = 6});
  const auto second = Submit("echo", {}, {.announced_bytes = 6, .wait_for_room = true});
  EXPECT_TRUE(first->ready_for_input);
  EXPECT_FALSE(second->ready_for_input);
  EXPECT_EQ(ReasonOf(Submit("echo", {}, {.announced_bytes = 6})->Refusal()), Reason::kPoolFull);
  EXPECT_THAT(Submit("echo", {}, {.announced_bytes = kMaxInputBytes + 1})->Refusal().ToString(),
              HasSubstr("64 MiB"));
  submissions_[0]->Supply("abcdef");
  EXPECT_EQ(first->Finished().output, "abcdef");
  EXPECT_TRUE(Eventually([&] { return second->ready_for_input.load(); }));
}

TEST_F(EngineTest, DelayedTasksWaitOutsideTheQueueAndStartInOrder) {
  CreatePool({.core_threads = 1, .queue_capacity = 1, .waiting_capacity = 3});
  const auto late = Submit("echo", {"late"}, {.delay = 2h});
  const auto early = Submit("echo", {"1", "2", "refused"}, {.at = Now() + 1h});
  EXPECT_EQ(ReasonOf(early->Refusal(2)), Reason::kPoolFull);
  EXPECT_EQ(Get(late->Id()).state, TaskState::kWaiting);
  EXPECT_EQ(Info().waiting, 3);
  EXPECT_EQ(Submit("echo", {"now"})->Finished().state, TaskState::kSucceeded);

  Advance(1h);
  early->Finished(1);
  EXPECT_EQ(Get(late->Id()).state, TaskState::kWaiting);
  Advance(1h);
  EXPECT_EQ(late->Finished().started, Now());
  EXPECT_THAT(catalog_.started(), ElementsAre("now", "1", "2", "late"));
}

TEST_P(EitherStorageTest, ARepeatedRequestGetsTheFirstTasksFinishedOrNot) {
  CreatePool({});
  catalog_.LetGo("quick");
  const auto first = Submit("hold", {"quick", "slow"}, {.request_id = "r"});
  const auto at_once = Submit("hold", {"quick", "slow"}, {.request_id = "r"});
  first->Finished(0);
  const auto midway = Submit("hold", {"quick", "slow"}, {.request_id = "r"});
  catalog_.LetGo("slow");
  first->Finished(1);
  const auto after = Submit("hold", {"quick", "slow"}, {.request_id = "r"});
  for (const auto& repeat : {at_once, midway, after}) {
    EXPECT_EQ(repeat->Id(0), first->Id(0));
    EXPECT_EQ(repeat->Finished(0).output, "quick");
    EXPECT_EQ(repeat->Finished(1).output, "slow");
  }
  EXPECT_EQ(catalog_.started().size(), 2);
}

TEST_F(EngineTest, ARequestIdWithOtherContentIsRefused) {
  CreatePool({});
  Submit("echo", {"ab", "c"}, {.request_id = "r"})->Finished();
  for (const auto& answers : {Submit("echo", {"a", "bc"}, {.request_id = "r"}),
                              Submit("fail", {"ab", "c"}, {.request_id = "r"}),
                              Submit("echo", {"ab", "c"}, {.delay = 1s, .request_id = "r"})}) {
    EXPECT_EQ(ReasonOf(answers->Refusal()), Reason::kRequestIdReused);
  }
}

TEST_F(EngineTest, ARepeatOffersOnlyWhatWasRefused) {
  CreatePool(OneThread(1));
  Hold("busy");
  const auto first = Submit("echo", {"a", "b"}, {.request_id = "r"});
  EXPECT_EQ(first->Id(1), 0);
  catalog_.LetGo("busy");
  first->Finished(0);
  const auto repeat = Submit("echo", {"a", "b"}, {.request_id = "r"});
  EXPECT_EQ(repeat->Id(0), first->Id(0));
  EXPECT_EQ(repeat->Finished(1).output, "b");
  EXPECT_THAT(catalog_.started(), ElementsAre("busy", "a", "b"));
}

TEST_F(EngineTest, ARepeatIsAnsweredAfterShutdownToo) {
  CreatePool({});
  const TaskId id = Submit("echo", {"a"}, {.request_id = "r"})->Id();
  ASSERT_OK(pools().Shutdown("p"));
  EXPECT_EQ(Submit("echo", {"a"}, {.request_id = "r"})->Id(), id);
}

}  // namespace

}  // namespace spool::server
