// How deaths are judged. Each life of the daemon is a child process here; the end-to-end tests have
// the many ways to crash.

#include "server/plugins/crash_guard.h"

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <latch>
#include <string>
#include <thread>
#include <utility>

#include "gtest/gtest.h"
#include "spdlog/spdlog.h"
#include "tests/server/scratch_directory.h"

namespace spool::server {
namespace {

constexpr int kDeathsToFail = CrashGuard::kDeathsToSuspect + CrashGuard::kDeathsToConvict;

class Body final : public TaskType {
 public:
  explicit Body(std::function<void()> body) : body_(std::move(body)) {}

  Verdict Run(const Invocation& /*invocation*/, std::string& /*output*/) const noexcept override {
    body_();
    return Verdict::kSucceeded;
  }

 private:
  std::function<void()> body_;
};

void Kill() { raise(SIGKILL); }

class CrashGuardTest : public testing::Test {
 protected:
  // Returns the signal that ended the life, or 0 if `life` returned and its expectations held.
  int Live(const std::function<void()>& life) {
    const pid_t child = fork();
    if (child == 0) {
      spdlog::set_level(spdlog::level::off);
      guard_ = CrashGuard::Open(scratch_.path() / "notes", first_hold_).value();
      life();
      std::_Exit(HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WIFSIGNALED(status) ? WTERMSIG(status) : -WEXITSTATUS(status);
  }

  Verdict Run(const Invocation& task, const std::function<void()>& body = [] {}) {
    std::string output;
    return guard_->Run(Body(body), code_, task, output);
  }

  // Leaves a task running on another thread.
  void StartForEver(uint64_t id) {
    std::latch& started = *new std::latch(1);
    std::thread([this, id, &started] {
      Run({.task_id = id}, [&] {
        started.count_down();
        pause();
      });
    }).detach();
    started.wait();
  }

  void ExpectVerdict(const Invocation& task, Verdict verdict) {
    EXPECT_EQ(Live([&] { EXPECT_EQ(Run(task), verdict); }), 0) << "task " << task.task_id;
  }
  void ExpectGuilty(const Invocation& task) { ExpectVerdict(task, Verdict::kPermanentError); }
  void ExpectInnocent(const Invocation& task) { ExpectVerdict(task, Verdict::kSucceeded); }

  ScratchDirectory scratch_;
  Duration first_hold_;
  uint64_t code_ = 1;
  std::unique_ptr<CrashGuard> guard_;
};

TEST_F(CrashGuardTest, ACrashIsHeldAgainstItsOwnTaskAloneAndOutlastsFurtherDeaths) {
  for (uint64_t id = 100; id < 100 + 2 * kDeathsToFail; ++id) {
    const auto crash_beside_another = [&] {
      StartForEver(1);
      Run({.task_id = id}, std::abort);
    };
    ASSERT_EQ(Live(crash_beside_another), SIGABRT);
  }
  ExpectInnocent({.task_id = 1});
  ExpectGuilty({.task_id = 100});
  ExpectGuilty({.task_id = 100});  // The first failure may never have been stored.
}

TEST_F(CrashGuardTest, ATaskThatWasNotStoredIsKnownByItsRequest) {
  Live(
      [&] { Run({.task_id = 1, .pool = "p", .request_id = "r", .request_index = 3}, std::abort); });
  ExpectInnocent({.task_id = 2, .pool = "p", .request_id = "r", .request_index = 4});
  ExpectInnocent({.task_id = 3, .pool = "q", .request_id = "r", .request_index = 3});
  ExpectInnocent({.task_id = 4, .pool = "p", .request_id = "s", .request_index = 3});
  const auto fail_and_use_the_request_again = [&] {
    Invocation task = {.task_id = 5, .pool = "p", .request_id = "r", .request_index = 3};
    EXPECT_EQ(Run(task), Verdict::kPermanentError);
    task.task_id = 6;
    EXPECT_EQ(Run(task), Verdict::kSucceeded);
  };
  EXPECT_EQ(Live(fail_and_use_the_request_again), 0);
}

TEST_F(CrashGuardTest, ASignalSentToTheProcessHasNoCulprit) {
  EXPECT_EQ(Live([&] { Run({.task_id = 1}, [] { kill(getpid(), SIGABRT); }); }), SIGABRT);
  ExpectInnocent({.task_id = 1});
}

TEST_F(CrashGuardTest, OnlyATaskThatKeepsDyingAloneFails) {
  for (int death = 0; death < kDeathsToFail; ++death) {
    const auto die = [&] {
      // Until it has to take turns, a long task runs beside it.
      if (death < CrashGuard::kDeathsToSuspect) StartForEver(1);
      Run({.task_id = 2}, Kill);
    };
    ASSERT_EQ(Live(die), SIGKILL) << death;
  }
  ExpectGuilty({.task_id = 2});
  ExpectInnocent({.task_id = 1});
}

TEST_F(CrashGuardTest, ASuspectIsNotBlamedForKillersThatAreAllNew) {
  for (uint64_t id = 100; id < 100 + 2 * kDeathsToFail; ++id) {
    const auto die = [&] {
      StartForEver(1);
      Run({.task_id = id}, Kill);
    };
    ASSERT_EQ(Live(die), SIGKILL) << id;
  }
  ExpectInnocent({.task_id = 1});
}

TEST_F(CrashGuardTest, ASuspectThatDiedInACrowdHasNewTasksHeldBack) {
  first_hold_ = std::chrono::hours(1);
  for (uint64_t death = 0; death <= CrashGuard::kDeathsToSuspect; ++death) {
    Live([&] {
      StartForEver(100 + death);
      Run({.task_id = 1}, Kill);
    });
  }
  const auto die_alone = [&] {
    Run({.task_id = 1}, [&] {
      StopSource stop;
      stop.RequestStop(StopReason::kCancelled);
      if (Run({.task_id = 2, .stop = stop.Token()}) == Verdict::kStopped) Kill();
    });
  };
  for (int death = 0; death < CrashGuard::kDeathsToConvict; ++death) {
    ASSERT_EQ(Live(die_alone), SIGKILL) << death;
  }
  ExpectGuilty({.task_id = 1});
}

TEST_F(CrashGuardTest, WhatIsHeldAgainstATaskLapsesWithItsCode) {
  const Invocation task = {.task_id = 1, .request_id = "r"};
  Live([&] { Run(task, std::abort); });
  code_ = 2;
  ExpectInnocent(task);
  Live([&] { Run(task, std::abort); });
  ExpectGuilty(task);
}

TEST_F(CrashGuardTest, ACrashIsHeldAgainstEveryRunOfItsSchedule) {
  Live([&] { Run({.task_id = 1, .request_id = "spool/schedule/s/1"}, std::abort); });
  const auto run_schedules = [&] {
    EXPECT_EQ(Run({.task_id = 2, .request_id = "spool/schedule/s/2"}), Verdict::kPermanentError);
    EXPECT_EQ(Run({.task_id = 3, .request_id = "spool/schedule/s/3"}), Verdict::kPermanentError);
    EXPECT_EQ(Run({.task_id = 4, .request_id = "spool/schedule/t/3"}), Verdict::kSucceeded);
    EXPECT_EQ(Run({.task_id = 5, .input = "new", .request_id = "spool/schedule/s/4"}),
              Verdict::kSucceeded);
  };
  EXPECT_EQ(Live(run_schedules), 0);
}

TEST_F(CrashGuardTest, ASuspectIsNotBlamedForAProcessionOfKillers) {
  for (int death = 0; death < 3 * kDeathsToFail; ++death) {
    const auto die = [&] {
      StartForEver(1);
      Run({.task_id = 100U + death / CrashGuard::kDeathsToSuspect}, Kill);
    };
    ASSERT_EQ(Live(die), SIGKILL) << death;
  }
  ExpectInnocent({.task_id = 1});
}

TEST_F(CrashGuardTest, ASuspectWaitsForItsTurnUntilItIsStopped) {
  for (int death = 0; death < CrashGuard::kDeathsToSuspect; ++death) {
    Live([&] {
      StartForEver(1);
      Run({.task_id = 2}, Kill);
    });
  }
  const auto wait_in_vain = [&] {
    StartForEver(1);
    StopSource stop;
    stop.RequestStop(StopReason::kCancelled);
    EXPECT_EQ(Run({.task_id = 2, .stop = stop.Token()}, Kill), Verdict::kStopped);
    EXPECT_EQ(Run({.task_id = 3}), Verdict::kSucceeded);
  };
  EXPECT_EQ(Live(wait_in_vain), 0);
}

TEST_F(CrashGuardTest, ASleeperOutlastsFarMoreDeathsButNotAnEndlessLoop) {
  int deaths = 0;
  const auto die_asleep = [&] {
    Run({.task_id = 1}, [] {
      TaskNote::SetAsleep(true);
      Kill();
    });
  };
  while (deaths < 1000 && Live(die_asleep) == SIGKILL) ++deaths;
  EXPECT_EQ(deaths, kDeathsToFail * CrashGuard::kDeathsAsleep);
}

TEST_F(CrashGuardTest, AnOrderlyStopIsNoDeath) {
  const auto stop_during_a_task = [&] {
    Run({.task_id = 1}, [&] {
      guard_->NoteOrderlyStop();
      Kill();
    });
  };
  for (int stop = 0; stop <= kDeathsToFail; ++stop) ASSERT_EQ(Live(stop_during_a_task), SIGKILL);
}

TEST_F(CrashGuardTest, AFileOfAnotherFormatIsReplaced) {
  scratch_.Write("notes", std::string(100'000, '\1'));
  ExpectInnocent({.task_id = 0x0101010101010101});
}

}  // namespace
}  // namespace spool::server
