// The C++ client against the real daemon.

#include "spool/client.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <functional>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "spool/admin.h"
#include "tests/server/scratch_directory.h"

namespace spool::client {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using ::testing::HasSubstr;

constexpr auto kPatience = 60s;

bool Eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(1ms);
  }
  return true;
}

std::string Text(TaskFuture& future) {
  const absl::StatusOr<std::string_view> result = future.Get();
  return result.ok() ? std::string(*result) : result.status().ToString();
}

class ClientTest : public ::testing::Test {
 protected:
  void SetUp() override {
    client_ = Connect();
    StartDaemon();
  }

  void TearDown() override {
    KillDaemon();
    client_.reset();
  }

  Client Connect(ConnectOptions options = {}) const {
    options.address = "unix:" + (scratch_.path() / "data/spool.sock").string();
    return Client::Connect(options).value();
  }

  void StartDaemon() {
    std::string program = SPOOLD_PATH;
    std::string data_dir = "--data-dir=" + (scratch_.path() / "data").string();
    char* argv[] = {program.data(), data_dir.data(), nullptr};
    char* no_environment[] = {nullptr};
    ASSERT_EQ(posix_spawn(&daemon_, argv[0], nullptr, nullptr, argv, no_environment), 0);
    ASSERT_TRUE(
        Eventually([&] { return client_->admin().CheckHealth(kPatience).value_or(false); }));
  }

  void KillDaemon() {
    if (daemon_ == 0) return;
    kill(daemon_, SIGKILL);
    waitpid(std::exchange(daemon_, 0), nullptr, 0);
  }

  // One thread and a queue of two.
  void CreateSmallPool(const std::string& name) {
    v1::CreatePoolRequest request;
    request.set_name(name);
    request.mutable_settings()->set_core_threads(1);
    request.mutable_settings()->set_queue_capacity(2);
    ASSERT_TRUE(client_->admin().CreatePool(request).ok());
  }

  v1::Task Stored(uint64_t id) const {
    v1::GetTaskRequest request;
    request.set_id(id);
    return client_->admin().GetTask(request).value().task();
  }

  std::vector<TaskFuture> SubmitMany(int count, const std::string& pool, const std::string& type,
                                     const std::string& input, const TaskOptions& options = {}) {
    std::vector<TaskFuture> futures(count);
    for (TaskFuture& future : futures) future = client_->Submit(pool, type, input, options);
    return futures;
  }

  server::ScratchDirectory scratch_;
  pid_t daemon_ = 0;
  std::optional<Client> client_;
};

TEST_F(ClientTest, ManyThreadsEachGetTheirOwnResults) {
  std::vector<std::jthread> threads;
  for (const int window : {1, 7, 300, 5000}) {
    threads.emplace_back([this, window] {
      const auto input = [&](int i) { return std::to_string(window) + std::string(i % 1500, 'x'); };
      for (int round = 0; round < 3; ++round) {
        std::vector<TaskFuture> futures(window);
        for (int i = 0; i < window; ++i) futures[i] = client_->Submit("default", "echo", input(i));
        for (int i = window - 1; i >= 0; --i) ASSERT_EQ(Text(futures[i]), input(i));
      }
    });
  }
}

TEST_F(ClientTest, TasksThatDifferOnlyInKeyShareABatchAndKeepTheirKeys) {
  const auto key = [](int i) { return i % 3 == 1 ? "key " + std::to_string(i) : ""; };
  std::vector<TaskFuture> futures(300);
  const TaskOptions held{.delay = 1h, .detach = true};
  // A stopped daemon answers nothing, so all but the first task gather in one batch.
  kill(daemon_, SIGSTOP);
  for (int i = 0; i < 300; ++i) futures[i] = client_->Submit("default", "echo", "", held, key(i));
  TaskFuture binary = client_->Submit("default", "echo", "", held, "\xff");
  kill(daemon_, SIGCONT);

  EXPECT_THAT(Text(binary), HasSubstr("UTF-8"));
  const std::string batch = Stored(futures[1].Id().value()).request_id();
  for (int i = 1; i < 300; ++i) {
    const v1::Task task = Stored(futures[i].Id().value());
    EXPECT_EQ(task.key(), key(i));
    EXPECT_EQ(task.request_id(), batch);
  }
}

TEST_F(ClientTest, AWatchEndsWhenItsReaderSaysSo) {
  v1::WatchTasksRequest request;
  request.set_pool("default");
  std::optional<TaskFuture> task;
  uint64_t seen = 0;
  EXPECT_TRUE(client_->admin()
                  .WatchTasks(request,
                              [&](const v1::WatchTasksResponse& news) {
                                if (!task) task = client_->Submit("default", "echo", "");
                                if (!news.changes().empty()) seen = news.changes(0).id();
                                return seen == 0;
                              })
                  .ok());
  EXPECT_EQ(seen, task.value().Id().value());
}

TEST_F(ClientTest, FuturesCompleteThoughNobodyWaits) {
  std::vector<TaskFuture> futures = SubmitMany(10, "default", "echo", "unattended");
  EXPECT_TRUE(Eventually([&] { return futures.back().Ready(); }));
}

TEST_F(ClientTest, TasksOfEveryTypeAndSizeAreAdmittedInOrder) {
  const std::string large(3 << 20, 'x');
  std::vector<TaskFuture> futures;
  for (int i = 0; i < 5; ++i) {
    futures.push_back(client_->Submit("default", "echo", "small"));
    futures.push_back(client_->Submit("default", "echo", large));
    futures.push_back(client_->Submit("default", "fail", "on purpose"));
  }
  for (size_t i = 0; i < futures.size(); i += 3) {
    EXPECT_EQ(Text(futures[i]), "small");
    EXPECT_TRUE(Text(futures[i + 1]) == large);
    EXPECT_THAT(Text(futures[i + 2]), HasSubstr("failed: on purpose"));
    EXPECT_LT(futures[i].Id().value(), futures[i + 1].Id().value());
    EXPECT_LT(futures[i + 1].Id().value(), futures[i + 2].Id().value());
  }
}

TEST_F(ClientTest, BatchingDoesNotChangeATasksFate) {
  CreateSmallPool("small");
  std::vector<TaskFuture> futures = SubmitMany(6, "small", "sleep", "1h");
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(futures[i].Id().ok());
  for (int i = 3; i < 6; ++i) EXPECT_EQ(ReasonOf(futures[i].Get().status()), v1::REASON_POOL_FULL);
  EXPECT_FALSE(futures[0].WaitFor(1ms));
  ASSERT_TRUE(futures[1].Cancel().ok());
  EXPECT_TRUE(absl::IsCancelled(futures[1].Get().status()));
  EXPECT_EQ(futures[1].Outcome().state(), v1::TASK_STATE_CANCELLED);
}

TEST_F(ClientTest, OnlyResultsThatWereReadAreReleased) {
  std::vector<uint64_t> kept;
  uint64_t read = 0;
  for (const TaskOptions& options : {TaskOptions{.request_id = "mine"}, {.keep_result = true}}) {
    TaskFuture future = client_->Submit("default", "echo", "x", options);
    EXPECT_EQ(Text(future), "x");
    kept.push_back(future.Id().value());
  }
  {
    std::vector<TaskFuture> futures = SubmitMany(3, "default", "echo", "x");
    ASSERT_TRUE(futures[1].WaitFor(kPatience));
    kept.push_back(futures[1].Id().value());
    EXPECT_EQ(Text(futures[2]), "x");
    read = futures[2].Id().value();
  }
  EXPECT_TRUE(Eventually([&] { return Stored(read).output_state() == v1::OUTPUT_STATE_RELEASED; }));
  for (const uint64_t id : kept) EXPECT_EQ(Stored(id).output(), "x");
}

TEST_F(ClientTest, ARequestIdThatIsStillInFlightCanBeRepeated) {
  std::vector<TaskFuture> futures =
      SubmitMany(3, "default", "echo", "once", {.delay = 50ms, .request_id = "same"});
  for (TaskFuture& future : futures) {
    EXPECT_EQ(Text(future), "once");
    EXPECT_EQ(future.Id(), futures[0].Id());
  }
}

TEST_F(ClientTest, ResultsBeyondTheBudgetAreFetchedWhenAskedFor) {
  client_ = Connect({.result_budget = 10'000});
  const std::string input(4000, 'x');
  std::vector<TaskFuture> futures = SubmitMany(10, "default", "echo", input);
  for (TaskFuture& future : futures) ASSERT_TRUE(future.WaitFor(kPatience));
  EXPECT_EQ(Text(futures[9]), input);
  KillDaemon();
  const auto held = std::ranges::count_if(futures, [](TaskFuture& one) { return one.Get().ok(); });
  EXPECT_THAT(held, testing::AnyOf(3, 4));
}

TEST_F(ClientTest, AFullPoolHoldsUpItsSubmitterAndNoOtherPool) {
  CreateSmallPool("small");
  std::vector<TaskFuture> running = SubmitMany(3, "small", "sleep", "1h");
  std::atomic<int> submitted = 0;
  std::jthread producer([&] {
    const std::string input(1 << 20, 'x');
    for (; submitted < 200; ++submitted)
      client_->Submit("small", "echo", input, {.wait_for_room = true});
  });
  EXPECT_TRUE(Eventually([&] { return submitted >= 8; }));
  EXPECT_EQ(client_->Submit("default", "echo", "free").Get().value(), "free");
  EXPECT_LT(submitted, 100);
  EXPECT_EQ(client_->CancelAll(kPatience), absl::OkStatus());
  EXPECT_TRUE(absl::IsCancelled(client_->Submit("other", "echo", "").Get().status()));
  for (TaskFuture& future : running) {
    EXPECT_TRUE(
        Eventually([&] { return Stored(*future.Id()).state() == v1::TASK_STATE_CANCELLED; }));
  }
}

TEST_F(ClientTest, ClosingSendsEverythingAndCompletesFuturesThatOutliveIt) {
  std::vector<TaskFuture> futures = SubmitMany(100, "default", "sleep", "1h");
  client_ = Connect();
  EXPECT_THAT(Text(futures.back()), HasSubstr("the task goes on"));
  EXPECT_EQ(Stored(futures.back().Id().value()).state(), v1::TASK_STATE_QUEUED);
}

TEST_F(ClientTest, ABrokenStreamCompletesEveryFutureAndTheClientRecovers) {
  CreateSmallPool("small");
  std::vector<TaskFuture> futures = SubmitMany(10, "small", "sleep", "1h", {.wait_for_room = true});
  ASSERT_TRUE(futures[0].Id().ok());
  KillDaemon();
  for (TaskFuture& future : futures) EXPECT_TRUE(IsUnreachable(future.Get().status()));
  EXPECT_TRUE(IsUnreachable(client_->Submit("default", "echo", "").Get().status()));
  StartDaemon();
  EXPECT_EQ(client_->Submit("default", "echo", "back").Get().value(), "back");
}

TEST_F(ClientTest, AnInputOverTheLimitIsRefusedWithoutBeingSent) {
  TaskFuture future = client_->Submit("default", "echo", std::string(kMaxInputSize + 1, 'x'));
  EXPECT_TRUE(future.Ready());
  EXPECT_EQ(ReasonOf(future.Id().status()), v1::REASON_TOO_LARGE);
}

}  // namespace
}  // namespace spool::client
