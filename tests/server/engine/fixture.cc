#include "tests/server/engine/fixture.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <thread>
#include <utility>

#include "server/engine/limits.h"

namespace spool::server {

namespace {

constexpr std::chrono::seconds kPatience{60};
constexpr std::chrono::microseconds kPoll{200};

}  // namespace

INSTANTIATE_TEST_SUITE_P(, EitherStorageTest, ::testing::ValuesIn(kStorages), [](const auto& test) {
  return test.param == Storage::kDisk ? "Disk" : "Memory";
});

bool Eventually(const std::function<bool()>& condition) {
  const TimePoint deadline = Deadline(kPatience);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(kPoll);
  }
  return true;
}

class TestCatalog::Type final : public TaskType {
 public:
  Type(TestCatalog& catalog, std::string name) : catalog_(catalog), name_(std::move(name)) {}

  Verdict Run(const Invocation& invocation, std::string& output) const noexcept override {
    std::unique_lock lock(catalog_.mutex_);
    catalog_.started_.emplace_back(invocation.input);
    output = invocation.input;
    invocation.reporter->SetVersion(version_);
    invocation.reporter->ReportProgress(1, 2, "half");
    while ((name_ == "hold" || name_ == "stubborn") &&
           !catalog_.let_go_.contains(invocation.input)) {
      lock.unlock();
      if (name_ == "hold" && invocation.stop.StopRequested()) return Verdict::kStopped;
      std::this_thread::sleep_for(kPoll);
      lock.lock();
    }
    if (name_ == "refuse") return Verdict::kPermanentError;
    const bool fails = name_ == "fail" || (name_ == "flaky" && invocation.attempt < 3);
    return fails ? Verdict::kRetryableError : Verdict::kSucceeded;
  }

 private:
  TestCatalog& catalog_;
  const std::string name_;
  const std::string version_ = "1.0";
};

TestCatalog::TestCatalog() {
  for (const char* name : {"echo", "fail", "flaky", "hold", "refuse", "stubborn"}) {
    types_[name] = std::make_shared<Type>(*this, name);
  }
}

const TaskType* TestCatalog::Find(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  const auto type = types_.find(name);
  return type == types_.end() || removed_.contains(name) ? nullptr : type->second.get();
}

std::vector<std::string> TestCatalog::Names() const {
  std::vector<std::string> names;
  names.reserve(types_.size());
  for (const auto& [name, type] : types_) names.push_back(name);
  return names;
}

void TestCatalog::LetGo(const std::string& input) {
  const std::lock_guard lock(mutex_);
  let_go_.insert(input);
}

void TestCatalog::Remove(const std::string& type) {
  const std::lock_guard lock(mutex_);
  removed_.insert(type);
}

void TestCatalog::Restore(const std::string& type) {
  const std::lock_guard lock(mutex_);
  removed_.erase(type);
}

std::vector<std::string> TestCatalog::started() const {
  const std::lock_guard lock(mutex_);
  return started_;
}

void Answers::OnAccepted(const BatchHeader& batch) {
  const std::lock_guard lock(mutex_);
  for (uint32_t i = 0; i < batch.count; ++i) {
    EXPECT_TRUE(ids_.emplace(batch.request_index + i, batch.first_id + i).second);
  }
  changed_.notify_all();
}

void Answers::OnRefused(uint32_t index, uint32_t count, const absl::Status& why) {
  const std::lock_guard lock(mutex_);
  for (uint32_t i = 0; i < std::max(count, 1U); ++i)
    EXPECT_TRUE(ids_.emplace(index + i, why).second);
  changed_.notify_all();
}

void Answers::OnOutcomes(const BatchHeader& batch, const OutcomeBlock& block) {
  const std::lock_guard lock(mutex_);
  block.ForEach([&](const Outcome& outcome, std::string_view payload) {
    const uint32_t index = batch.request_index + outcome.index;
    EXPECT_TRUE(ids_.contains(index)) << "an outcome came before its id";
    EXPECT_TRUE(
        outcomes_.emplace(index, Describe(batch, block, outcome, payload, SIZE_MAX)).second);
  });
  changed_.notify_all();
}

absl::StatusOr<TaskId> Answers::Await(uint32_t index) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, kPatience, [&] { return ids_.contains(index); });
  return ids_.at(index);
}

TaskId Answers::Id(uint32_t index) { return Await(index).value_or(0); }

absl::Status Answers::Refusal(uint32_t index) { return Await(index).status(); }

TaskInfo Answers::Finished(uint32_t index) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, kPatience, [&] { return outcomes_.contains(index); });
  return outcomes_.at(index);
}

void EngineTest::Start() {
  spdlog::set_level(spdlog::level::off);
  disk_ = std::make_unique<FallibleStore>(Journal::OpenFile(directory_.path() / "journal").value());
  memory_ = Journal::OpenMemory(64 * kMiB).value();
  engine_ = Engine::Open({.catalog = catalog_,
                          .disk = *disk_,
                          .memory = *memory_,
                          .machine = {.cpus = 2},
                          .clock = clock_,
                          .wall_clock = wall_clock_})
                .value();
}

void EngineTest::Stop() {
  submissions_.clear();
  engine_.reset();
  disk_.reset();
}

void EngineTest::Restart() {
  Stop();
  Start();
}

void EngineTest::Crash() {
  disk_->failing = true;
  Restart();
}

void EngineTest::CreatePool(const PoolSettings& settings) {
  ASSERT_OK(pools().Create("p", settings));
}

void EngineTest::EndBackoff(TaskId id, uint32_t attempts) {
  ASSERT_TRUE(Eventually([&] { return Get(id).retried.size() == attempts; }));
  Advance(Get(id).retried.back().retry_at - Now());
}

PoolInfo EngineTest::Info() { return pools().Find("p").value()->Info(); }

void EngineTest::AwaitTermination() {
  const auto terminated = std::make_shared<std::promise<void>>();
  const Subscription waiting =
      pools().Find("p").value()->AwaitTermination([terminated] { terminated->set_value(); });
  ASSERT_EQ(terminated->get_future().wait_for(kPatience), std::future_status::ready);
}

std::shared_ptr<Answers> EngineTest::Submit(const std::string& type,
                                            const std::vector<std::string>& inputs,
                                            SubmitSpec spec) {
  if (spec.pool.empty()) spec.pool = "p";
  spec.type = type;
  spec.body.inputs = Inputs::Pack(inputs);
  auto answers = std::make_shared<Answers>();
  submissions_.push_back(std::make_shared<Submission>(pools(), std::move(spec), answers));
  submissions_.back()->Start();
  return answers;
}

std::shared_ptr<Answers> EngineTest::Hold(const std::string& input, const std::string& type) {
  auto answers = Submit(type, {input});
  EXPECT_TRUE(Eventually([&] { return std::ranges::count(catalog_.started(), input) > 0; }));
  EXPECT_NE(answers->Id(), 0);
  return answers;
}

TaskInfo EngineTest::Get(TaskId id) { return tasks().Get(id, SIZE_MAX).value(); }

TaskInfo EngineTest::Wait(TaskId id) {
  const auto answer = std::make_shared<std::promise<absl::StatusOr<TaskInfo>>>();
  const Subscription waiting = tasks().Wait(id, SIZE_MAX, [answer](absl::StatusOr<TaskInfo> task) {
    answer->set_value(std::move(task));
  });
  return answer->get_future().get().value();
}

std::vector<TaskId> EngineTest::List(std::optional<TaskState> state, TaskId after, size_t limit) {
  const auto listed = tasks().List({.pool = "p", .state = state, .after = after, .limit = limit});
  std::vector<TaskId> ids;
  for (const TaskInfo& task : listed.value()) ids.push_back(task.id);
  return ids;
}

}  // namespace spool::server
