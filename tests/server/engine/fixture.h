// An engine on real journals, with a clock, task types and a disk that a test controls.

#ifndef SPOOL_TESTS_SERVER_ENGINE_FIXTURE_H_
#define SPOOL_TESTS_SERVER_ENGINE_FIXTURE_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "server/engine/engine.h"
#include "server/engine/refusal.h"
#include "server/engine/submission.h"
#include "server/journal/journal.h"
#include "tests/server/scratch_directory.h"

#define ASSERT_OK(expression) ASSERT_EQ(absl::OkStatus(), ::spool::server::StatusOf(expression))

namespace spool::server {

inline absl::Status StatusOf(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Polls; false only after far longer than any test needs.
[[nodiscard]] bool Eventually(const std::function<bool()>& condition);

// echo echoes. fail fails retryably, refuse permanently, and flaky until its third attempt. hold
// runs until its input is let go or it is asked to stop, and stubborn until it is let go. Each
// notes its inputs as it starts.
class TestCatalog final : public TaskCatalog {
 public:
  TestCatalog();

  const TaskType* Find(std::string_view name) const override;
  std::vector<std::string> Names() const override;

  void LetGo(const std::string& input);
  void Remove(const std::string& type);
  void Restore(const std::string& type);
  std::vector<std::string> started() const;

 private:
  class Type;

  std::map<std::string, std::shared_ptr<TaskType>, std::less<>> types_;
  mutable std::mutex mutex_;
  std::set<std::string, std::less<>> removed_;
  std::set<std::string, std::less<>> let_go_;
  std::vector<std::string> started_;
};

// A journal whose commits can be made to fail. With that on until the engine is gone, a restart
// finds what it would after a crash.
class FallibleStore final : public Store {
 public:
  explicit FallibleStore(std::unique_ptr<Journal> journal) : journal_(std::move(journal)) {}

  std::atomic<bool> failing = false;

  bool durable() const override { return true; }
  absl::Status Transact(const std::function<void(StoreWriter&)>& write) override {
    return failing ? absl::UnavailableError("disk on fire") : journal_->Transact(write);
  }
  void Tidy() override { journal_->Tidy(); }
  absl::Status CheckSpace() override { return journal_->CheckSpace(); }
  absl::StatusOr<Contents> Load() override { return journal_->Load(); }
  absl::StatusOr<TaskCounts> ReadCounts(const std::string& pool) override {
    return journal_->ReadCounts(pool);
  }
  absl::Status ForEachUnfinished(const std::string& pool,
                                 const std::function<void(UnfinishedBatch)>& visit) override {
    return journal_->ForEachUnfinished(pool, visit);
  }
  absl::Status ForEachBlock(IdRange batch,
                            const std::function<void(const OutcomeBlock&)>& visit) override {
    return journal_->ForEachBlock(batch, visit);
  }
  absl::StatusOr<std::vector<BatchHeader>> FindRequest(const std::string& pool,
                                                       const std::string& request_id) override {
    return journal_->FindRequest(pool, request_id);
  }
  absl::StatusOr<std::vector<TaskId>> ReadDependencies(TaskId id) override {
    return journal_->ReadDependencies(id);
  }
  absl::StatusOr<std::vector<TaskInfo>> Find(std::span<const TaskId> ids,
                                             size_t inline_limit) override {
    return journal_->Find(ids, inline_limit);
  }
  absl::StatusOr<std::vector<TaskInfo>> List(const TaskQuery& query) override {
    return journal_->List(query);
  }

 private:
  std::unique_ptr<Journal> journal_;
};

// Everything that one submission has been told. Checks that nothing is told twice.
class Answers final : public SubmissionObserver {
 public:
  bool WantsOutcomes() const override { return true; }
  void OnAccepted(const BatchHeader& batch) override;
  void OnRefused(uint32_t index, uint32_t count, const absl::Status& why) override;
  void OnOutcomes(const BatchHeader& batch, const OutcomeBlock& block) override;
  void OnLost(const absl::Status& why) override { ADD_FAILURE() << why; }
  void OnAdmitted() override { admitted = true; }
  void OnReadyForInput() override { ready_for_input = true; }

  // These wait for the answer. A refused input has the id 0, and an accepted one an OK status.
  TaskId Id(uint32_t index = 0);
  absl::Status Refusal(uint32_t index = 0);
  TaskInfo Finished(uint32_t index = 0);

  std::atomic<bool> admitted = false;
  std::atomic<bool> ready_for_input = false;

 private:
  absl::StatusOr<TaskId> Await(uint32_t index);

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<uint32_t, absl::StatusOr<TaskId>> ids_;
  std::map<uint32_t, TaskInfo> outcomes_;
};

class EngineTest : public ::testing::Test {
 protected:
  EngineTest() { Start(); }
  ~EngineTest() override { Stop(); }

  void Start();
  void Stop();
  void Restart();
  // Nothing more reaches the disk before the restart.
  void Crash();

  void Advance(Duration step) { clock_.Advance(step); }
  // Waits until the task is in its back-off after that many attempts, and moves to the end of it.
  void EndBackoff(TaskId id, uint32_t attempts);
  WallTime Now() { return wall_clock_.Now(); }

  // Creates the pool "p", to which the rest apply.
  void CreatePool(const PoolSettings& settings);
  PoolInfo Info();
  void AwaitTermination();

  std::shared_ptr<Answers> Submit(const std::string& type, const std::vector<std::string>& inputs,
                                  SubmitSpec spec = {});
  // Submits a task that holds a thread, and waits until it does.
  std::shared_ptr<Answers> Hold(const std::string& input, const std::string& type = "hold");
  void AbandonSubmissions() { submissions_.clear(); }

  TaskInfo Get(TaskId id);
  TaskInfo Wait(TaskId id);
  std::vector<TaskId> List(std::optional<TaskState> state = {}, TaskId after = 0,
                           size_t limit = 1'000'000);

  PoolRegistry& pools() { return engine_->pools(); }
  TaskDirectory& tasks() { return engine_->tasks(); }
  Scheduler& schedules() { return engine_->schedules(); }

  TestCatalog catalog_;
  std::unique_ptr<FallibleStore> disk_;
  std::unique_ptr<Engine> engine_;
  std::vector<std::shared_ptr<Submission>> submissions_;

 private:
  class FollowingClock final : public WallClock {
   public:
    explicit FollowingClock(Clock& clock) : clock_(clock) {}
    WallTime Now() const override {
      return WallTime(std::chrono::years(57)) +
             std::chrono::duration_cast<Micros>(clock_.Now().time_since_epoch());
    }

   private:
    Clock& clock_;
  };

  ScratchDirectory directory_;
  ManualClock clock_;
  FollowingClock wall_clock_{clock_};
  std::unique_ptr<Journal> memory_;
};

// For what must hold on disk and in memory alike.
class EitherStorageTest : public EngineTest, public ::testing::WithParamInterface<Storage> {
 protected:
  void CreatePool(PoolSettings settings) {
    settings.storage = GetParam();
    EngineTest::CreatePool(settings);
  }
};

}  // namespace spool::server

#endif  // SPOOL_TESTS_SERVER_ENGINE_FIXTURE_H_
