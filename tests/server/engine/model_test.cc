// Random mixtures of every control with cancels, resizes, pauses, shutdowns, restarts and crashes.
// Whatever happens, each accepted task ends in exactly one final state, and nothing stays held.

#include <random>

#include "tests/server/engine/fixture.h"

namespace spool::server {

namespace {

using namespace std::chrono_literals;

class ModelTest : public EngineTest, public ::testing::WithParamInterface<uint32_t> {
 protected:
  struct Submitted {
    std::shared_ptr<Answers> answers;
    SubmitSpec spec;
    uint32_t count = 0;
  };

  uint32_t Below(size_t limit) { return random_() % limit; }
  bool OneIn(size_t odds) { return Below(odds) == 0; }

  void SubmitSome() {
    Submitted submitted{.count = 1 + Below(8)};
    SubmitSpec& spec = submitted.spec;
    std::vector<std::string> keys(OneIn(3) ? submitted.count : 0);
    for (std::string& key : keys) key = std::string(Below(4), 'k');
    spec.body.keys = Inputs::Pack(keys);
    if (OneIn(4) && !accepted_.empty()) {
      spec.body.after = {AnyAccepted(), AnyAccepted()};
      spec.after_any_outcome = OneIn(2);
    }
    if (OneIn(4)) spec.delay = Below(20) * 1ms;
    if (OneIn(6)) spec.start_within = 20ms;
    spec.attempts = {.timeout = 5ms, .retries = Below(4), .backoff = Below(3) * 1ms};
    spec.priority = static_cast<int32_t>(Below(3)) - 1;
    const std::array types = {"echo", "echo", "echo", "fail", "flaky", "refuse", "hold"};
    submitted.answers =
        Submit(types[Below(types.size())], std::vector<std::string>(submitted.count, "x"), spec);
    unsettled_.push_back(std::move(submitted));
  }

  TaskId AnyAccepted() { return std::next(accepted_.begin(), Below(accepted_.size()))->first; }

  // Waits until every submission has been answered, and notes the tasks that were accepted.
  void Settle() {
    ASSERT_OK(pools().SetPaused("p", false));
    for (const Submitted& submitted : std::exchange(unsettled_, {})) {
      ASSERT_TRUE(RunUntil([&] { return submitted.answers->admitted.load(); }));
      for (uint32_t i = 0; i < submitted.count; ++i) {
        if (const TaskId id = submitted.answers->Id(i)) {
          EXPECT_TRUE(accepted_.emplace(id, submitted.spec).second) << "id " << id << " was reused";
        }
      }
    }
  }

  bool RunUntil(const std::function<bool()>& condition) {
    return Eventually([&] {
      Advance(2ms);
      return condition();
    });
  }

  // A final state, once seen, never changes.
  TaskInfo Look(TaskId id) {
    TaskInfo task = Get(id);
    if (IsFinal(task.state)) seen_.emplace(id, task.state);
    if (seen_.contains(id)) {
      EXPECT_EQ(task.state, seen_[id]) << "task " << id;
    }
    return task;
  }

  void Resize() {
    ASSERT_OK(pools().Update("p", [&](PoolSettings& settings) {
      (settings.kind == PoolKind::kForkJoin ? settings.parallelism : settings.core_threads) =
          1 + Below(4);
      settings.queue_capacity = 1 + Below(20);
      settings.on_full = static_cast<OnFull>(Below(5));
      if (settings.kind == PoolKind::kScheduled && settings.on_full == OnFull::kDiscardOldest) {
        settings.on_full = OnFull::kDiscard;  // A scheduled pool refuses the other.
      }
      settings.rate = OneIn(3) ? std::optional(2'000.0) : std::nullopt;
    }));
  }

  void Step() {
    const uint32_t draw = Below(100);
    if (draw < 45) return SubmitSome();
    if (draw < 60) return Advance(Below(5) * 1ms);
    if (draw < 68) return Settle();
    if (draw < 74) return Resize();
    if (draw < 77) return pools().SetPaused("p", true).IgnoreError();
    if (draw < 79) {
      Settle();
      return OneIn(2) ? Crash() : Restart();
    }
    if (accepted_.empty()) return;
    if (draw < 87) tasks().Cancel({AnyAccepted(), 1 + Below(4)});
    Look(AnyAccepted());
  }

  void CheckDependencies(const TaskInfo& task, const SubmitSpec& spec) {
    if (task.attempts == 0) return;
    for (const TaskId id : spec.body.after) {
      EXPECT_LE(Get(id).finished, task.finished);
      EXPECT_TRUE(spec.after_any_outcome || Get(id).state == TaskState::kSucceeded);
    }
  }

  std::mt19937 random_{GetParam()};
  std::vector<Submitted> unsettled_;
  std::map<TaskId, SubmitSpec> accepted_;
  std::map<TaskId, TaskState> seen_;
};

TEST_P(ModelTest, EveryAcceptedTaskEndsOnceAndNothingStaysHeld) {
  CreatePool({.kind = static_cast<PoolKind>(GetParam() % 3), .waiting_capacity = 60});
  for (int step = 0; step < 200; ++step) Step();
  ASSERT_OK(OneIn(2) ? pools().Shutdown("p").status() : pools().ShutdownNow("p").status());
  Settle();
  if (OneIn(3)) Crash();
  ASSERT_TRUE(RunUntil([&] { return Info().state == PoolState::kTerminated; }));

  TaskCounts counts;
  for (const auto& [id, spec] : accepted_) {
    const TaskInfo task = Look(id);
    ASSERT_TRUE(IsFinal(task.state)) << "task " << id;
    EXPECT_LE(task.attempts, spec.attempts.retries.value() + 1);
    EXPECT_EQ(task.retried.size() + (task.started ? 1 : 0), task.attempts);
    CheckDependencies(task, spec);
    ++counts.accepted;
    ++counts[task.state];
  }
  EXPECT_GT(counts[TaskState::kSucceeded], 0);
  EXPECT_EQ(Info().counts, counts);
  EXPECT_EQ(List().size(), accepted_.size());
  EXPECT_TRUE(Eventually([&] {
    const PoolInfo info = Info();
    return info.queued + info.waiting + info.input_bytes == 0 &&
           pools().Find("p").value()->key_lines().keys() == 0;
  }));
}

INSTANTIATE_TEST_SUITE_P(Seeds, ModelTest, ::testing::Range(0U, 24U));

}  // namespace

}  // namespace spool::server
