// Replays what the JDK's ThreadPoolExecutor did. jdk_traces/README.md has the format.

#include <deque>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>

#include "spool/thread_pool_executor.h"
#include "tests/core/testing.h"

namespace spool {
namespace {

using nlohmann::json;

class Replay {
 public:
  explicit Replay(const json& trace) : pool_(OptionsOf(trace)) {}
  ~Replay() { pool_.ShutdownNow(); }

  void Apply(const json& step) {
    const std::string op = step["op"];
    if (op == "submit") {
      Submit();
    } else if (op == "finish" || op == "fail") {
      tasks_[step["task"]].verdict = op == "finish" ? Verdict::kSucceed : Verdict::kFail;
    } else if (op == "cancel") {
      EXPECT_TRUE(tasks_[step["task"]].future.Cancel());
    } else if (op == "resize") {
      ThreadPoolOptions options = pool_.options();
      options.core_threads = step["core"];
      options.max_threads = step["max"];
      pool_.Update(options);
    } else if (op == "expire") {
      SetKeepAlive(1ms);
      std::this_thread::sleep_for(2ms);  // Gives threads that must stay the chance to leave.
      EXPECT_TRUE(Eventually([&] { return pool_.Stats().threads <= step["threads"]; }));
      SetKeepAlive(1h);
    } else if (op == "shutdown") {
      pool_.Shutdown();
    } else {
      for (Task& task : pool_.ShutdownNow()) task = {};
      EXPECT_EQ(json(std::exchange(returned_, {})), step["returned"]);
    }
  }

  json Observe() {
    const PoolStats stats = pool_.Stats();
    json states = json::array();
    for (const Held& task : tasks_) states.push_back(StateOf(task));
    return {{"phase", stats.state == PoolState::kRunning      ? "running"
                      : stats.state == PoolState::kTerminated ? "terminated"
                                                              : "shutdown"},
            {"threads", stats.threads},
            {"largest", stats.largest_threads},
            {"active", stats.active},
            {"queued", stats.queued},
            {"tasks", states}};
  }

 private:
  enum class Verdict { kNone, kSucceed, kFail };

  struct Held {
    std::atomic<Verdict> verdict{Verdict::kNone};
    Future<void> future;  // Empty if the task was rejected.
  };

  struct Body {
    void operator()(StopToken stop) const {
      if (std::this_thread::get_id() == caller) return;
      while (task->verdict == Verdict::kNone) {
        if (!stop.SleepFor(200us)) throw CancelledError(stop.Reason());
      }
      if (task->verdict == Verdict::kFail) throw std::runtime_error("failed");
    }

    void Drop(DropReason reason) const {
      if (reason == DropReason::kReturned) returned->push_back(number);
    }

    Held* task;
    size_t number;
    std::vector<size_t>* returned;
    std::thread::id caller = std::this_thread::get_id();
  };

  static ThreadPoolOptions OptionsOf(const json& trace) {
    const std::map<std::string, OnFull> policies = {{"abort", OnFull::kAbort},
                                                    {"caller-runs", OnFull::kCallerRuns},
                                                    {"discard", OnFull::kDiscard},
                                                    {"discard-oldest", OnFull::kDiscardOldest}};
    return {.core_threads = trace["core"],
            .max_threads = trace["max"],
            .queue_capacity = trace["queue"],
            .on_full = policies.at(trace["on_full"]),
            .keep_alive = 1h,
            .core_timeout = trace["core_timeout"]};
  }

  static std::string StateOf(const Held& task) {
    if (!task.future.Valid()) return "rejected";
    switch (task.future.Status()) {
      case FutureStatus::kPending:
        return "queued";
      case FutureStatus::kRunning:
        return "running";
      case FutureStatus::kSucceeded:
        return task.verdict == Verdict::kSucceed ? "succeeded" : "caller-ran";
      case FutureStatus::kFailed:
        return task.verdict == Verdict::kFail ? "failed" : "cancelled";
      case FutureStatus::kCancelled:
        return "cancelled";
      case FutureStatus::kDiscarded:
        return "discarded";
      default:
        return "returned";
    }
  }

  void Submit() {
    Held& task = tasks_.emplace_back();
    try {
      task.future = pool_.Submit(Body{&task, tasks_.size() - 1, &returned_});
    } catch (const RejectedError&) {
      // The empty future says so.
    }
  }

  void SetKeepAlive(Duration keep_alive) {
    ThreadPoolOptions options = pool_.options();
    options.keep_alive = keep_alive;
    pool_.Update(options);
  }

  std::deque<Held> tasks_;
  std::vector<size_t> returned_;
  ThreadPoolExecutor pool_;
};

TEST(JdkTraces, EveryStepMatches) {
  std::ifstream file(SPOOL_JDK_TRACES);
  int scenarios = 0;
  for (std::string line; std::getline(file, line); ++scenarios) {
    const json trace = json::parse(line);
    Replay replay(trace);
    for (const json& step : trace["steps"]) {
      replay.Apply(step);
      json seen;
      ASSERT_TRUE(Eventually([&] {
        seen = replay.Observe();
        for (const auto& [key, value] : seen.items()) {
          if (step[key] != value) return false;
        }
        return true;
      })) << "line "
          << scenarios + 1 << "\nJDK:   " << step << "\nSpool: " << seen;
    }
  }
  EXPECT_EQ(scenarios, 200);
}

}  // namespace
}  // namespace spool
