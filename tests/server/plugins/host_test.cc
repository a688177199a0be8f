// What a task can do, through the C++ wrapper and through the C ABI.

#include <string>
#include <thread>

#include "tests/server/plugins/plugin_test.h"

namespace spool::server {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

class HostTest : public PluginTest {
 protected:
  HostTest() {
    Install("probe.so");
    Install("plain.so");
    Load();
  }
};

TEST_F(HostTest, ATaskKnowsItsId) { EXPECT_THAT(Run("id", ""), Gives("77")); }

TEST_F(HostTest, ATaskKnowsItsAttempt) { EXPECT_THAT(Run("attempt", ""), Gives("3")); }

TEST_F(HostTest, ProgressIsPassedOnAsShortValidText) {
  Run("progress", "caf\xe9");
  EXPECT_EQ(reporter_.progress, "2/5 caf\\xe9");
  Run("progress", std::string(1000, 'x'));
  EXPECT_EQ(reporter_.progress, "2/5 " + std::string(253, 'x') + "...");
}

TEST_F(HostTest, AskingWhyCountsAsSeeingTheStop) {
  EXPECT_THAT(Run("why", ""), Gives(""));
  for (const auto& [reason, told] : {std::pair{StopReason::kCancelled, "1/0 "},
                                     {StopReason::kTimedOut, "2/0 "},
                                     {StopReason::kShutdown, "3/0 "}}) {
    StopSource stop;
    stop.RequestStop(reason);
    EXPECT_THAT(Run("why", "", stop.Token()), Stops());
    EXPECT_EQ(reporter_.progress, told);
  }
}

TEST_F(HostTest, APluginBuiltAgainstTheFirstHeaderStillWorks) {
  ASSERT_TRUE(catalog_->Reload({{"plain", {{"greeting", "hi"}}}}).ok());
  EXPECT_THAT(Run("tour", "on tour"), Gives("hi id=77 attempt=3 stop=0 reason=0 slept=1 joined=1"));
  EXPECT_EQ(reporter_.progress, "1/3 on tour");
  EXPECT_THAT(log_.str(), HasSubstr("info: task 77 (tour): on tour"));
  ASSERT_TRUE(catalog_->Reload({{"plain", {{"greeting", std::string(99, 'x')}}}}).ok());
  EXPECT_THAT(log_.str(), HasSubstr("the greeting is too long; plain 2.1 still serves"));
}

TEST_F(HostTest, AnExceptionReplacesTheResultAndNamesTheCause) {
  EXPECT_THAT(Run("throw", "permanent"), Ends(Verdict::kPermanentError, "bad input"));
  EXPECT_THAT(Run("throw", "standard"), Ends(Verdict::kRetryableError, "out of range"));
  EXPECT_THAT(Run("throw", "literal"), Ends(Verdict::kRetryableError, "a literal"));
  EXPECT_THAT(Run("throw", "int"), Ends(Verdict::kRetryableError, HasSubstr("std::exception")));
}

TEST_F(HostTest, TheFirstFailureStands) {
  EXPECT_THAT(Run("careless", "result"), Ends(Verdict::kPermanentError, "first failure"));
}

TEST_F(HostTest, AResultMayReachTheLimitButNotPassIt) {
  for (const char* way : {"return", "resize", "mixed"}) {
    limit_ = 10;
    EXPECT_THAT(Run("ten", way), Gives("xxxxxxxxxx")) << way;
    limit_ = 9;
    EXPECT_THAT(Run("ten", way), FailsForGood("limit of 9 bytes")) << way;
  }
}

TEST_F(HostTest, AnErrorIsValidUtf8) {
  EXPECT_EQ(Run("fail", "é€😀\n").output, "é€😀\n");
  // A stray byte, an overlong form, a surrogate, a code past the last, and a cut character.
  EXPECT_EQ(Run("fail", "\xff \xc0\x80 \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82").output,
            R"(\xff \xc0\x80 \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82)");
}

TEST_F(HostTest, ALongErrorIsCutBetweenCharacters) {
  std::string message;
  while (message.size() < kMaxErrorBytes) message += "é";
  EXPECT_EQ(Run("fail", message).output, message);
  const std::string cut = Run("fail", message + "é").output;
  EXPECT_LE(cut.size(), kMaxErrorBytes);
  EXPECT_THAT(cut, EndsWith("é..."));
}

TEST_F(HostTest, ALogMessageStaysOneLineOfText) {
  log_.str("");
  Run("log", "é\nforged\x1b[2J\u009b{}");
  EXPECT_EQ(log_.str(), "warning: task 77 (log): é\\x0aforged\\x1b[2J\\xc2\\x9b{}\n");
}

TEST_F(HostTest, ATaskThatHasSeenItsStopRequestCannotSucceed) {
  stop_.RequestStop(StopReason::kCancelled);
  for (const char* way : {"poll", "sleep", "join", "loop"}) {
    EXPECT_THAT(Run("stubborn", way), Stops()) << way;
    EXPECT_THAT(RunForked("stubborn", way), Stops()) << way;
  }
}

TEST_F(HostTest, ATaskThatNeverLookedKeepsItsResult) {
  stop_.RequestStop(StopReason::kCancelled);
  EXPECT_THAT(Run("stubborn", "ignore"), Gives("done"));
}

TEST_F(HostTest, AStopRequestUnwindsATreeOfForks) {
  std::jthread stopper;
  const Ran ran = pool_.Invoke([&] {
    StopSource& stop = this_task::Stop();
    stopper = std::jthread([&] {
      while (pool_.Stats().steals == 0) std::this_thread::yield();
      stop.RequestStop(StopReason::kTimedOut);
    });
    Ran endless = Run("endless", "", stop.Token());
    stopper.join();
    return endless;
  });
  EXPECT_THAT(ran, Stops());
}

TEST_F(HostTest, ForksThatWouldOverflowTheStackFailTheTask) {
  EXPECT_THAT(RunForked("bottomless", ""), FailsForGood("nest too deeply"));
}

TEST_F(HostTest, AJoinReturnsBothValues) {
  EXPECT_THAT(Run("fibonacci", "20"), Gives("6765"));
  EXPECT_THAT(RunForked("fibonacci", "20"), Gives("6765"));
}

TEST_F(HostTest, ForksRunInParallelOnAForkJoinPool) {
  EXPECT_THAT(RunForked("meet", ""), Gives(""));
  EXPECT_GT(pool_.Stats().steals, 0);
}

TEST_F(HostTest, ForksRunInOrderElsewhere) { EXPECT_THAT(Run("order", ""), Gives("ab1234")); }

TEST_F(HostTest, AnExceptionReachesTheJoinerFromEitherSide) {
  EXPECT_THAT(RunForked("meet", "left"), FailsForGood("left"));
  EXPECT_THAT(RunForked("meet", "right"), FailsForGood("right"));
  EXPECT_THAT(RunForked("meet", "left right"), FailsForGood("left"));
  EXPECT_THAT(RunForked("throw-in-loop", ""), FailsForGood("in the loop"));
}

TEST_F(HostTest, ALoopCoversItsRangeOnceWithinItsGrain) {
  const std::string once = std::string(2, 0) + std::string(998, 1);
  for (const char* grain : {"0", "1", "7", "5000"}) {
    EXPECT_THAT(Run("cover", grain), Gives(once)) << grain;
    EXPECT_THAT(RunForked("cover", grain), Gives(once)) << grain;
  }
}

TEST_F(HostTest, APluginInPlainCWorks) {
  EXPECT_THAT(Run("upper", ""), Gives(""));
  EXPECT_THAT(RunForked("upper", std::string(5000, 'c')), Gives(std::string(5000, 'C')));
}

}  // namespace
}  // namespace spool::server
