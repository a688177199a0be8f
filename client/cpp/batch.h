#ifndef SPOOL_CLIENT_CPP_BATCH_H_
#define SPOOL_CLIENT_CPP_BATCH_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "spool/client.h"

namespace spool::client::internal {

class PoolStream;

// How much is known of a task. It only moves forward.
enum class Stage : uint8_t { kUnanswered, kAccepted, kComplete };

// The tasks of one submission, and the state behind all of their futures, so that a task costs no
// allocation of its own.
//
// The stream writes to a task under the loop's lock, and publishes with the task's stage. Once the
// task is complete it belongs to its future, which needs no lock.
class Batch {
 public:
  Batch(std::shared_ptr<PoolStream> stream, std::string_view type, TaskOptions options);
  // Releases the results that were read.
  ~Batch();

  PoolStream& stream() const { return *stream_; }
  const std::string& type() const { return type_; }
  const TaskOptions& options() const { return options_; }
  uint32_t size() const { return size_; }
  bool sealed() const { return sealed_.load(std::memory_order_acquire); }

  // For the stream. Tasks are added, then the batch is sealed, then its tasks are answered.
  uint32_t Add() { return size_++; }
  void Seal();
  void Accept(uint32_t index, uint64_t id);
  // May take `output`.
  void Succeed(uint32_t index, std::string& output);
  void Finish(uint32_t index, v1::Task task);
  // Ends a task that will get no outcome.
  void Fail(uint32_t index, const absl::Status& status);

  bool Reached(uint32_t index, Stage stage) const {
    return sealed() && slots_[index].stage.load(std::memory_order_acquire) >= stage;
  }
  // Once it is accepted or complete; 0 if it was never accepted.
  uint64_t id(uint32_t index) const { return slots_[index].id; }

  // For the future of a complete task.
  absl::StatusOr<std::string_view> Result(uint32_t index);
  v1::Task Outcome(uint32_t index) const;
  void Release(uint32_t index);
  // Frees what only that future could have read.
  void Forget(uint32_t index);

 private:
  // Anything but a small result.
  struct Detail;

  struct Slot {
    std::atomic<Stage> stage = Stage::kUnanswered;
    bool release = false;
    uint32_t output_size = 0;
    const char* output = nullptr;
    uint64_t id = 0;
    std::unique_ptr<Detail> detail;
  };

  // A detail that holds `output`, unless that would pass the budget for results.
  std::unique_ptr<Detail> Hold(std::string output) const;
  void Complete(uint32_t index, std::unique_ptr<Detail> detail);

  const std::shared_ptr<PoolStream> stream_;
  const std::string type_;
  const TaskOptions options_;
  const bool releasable_;
  uint32_t size_ = 0;
  std::atomic<bool> sealed_ = false;
  std::vector<Slot> slots_;
  std::optional<std::pmr::monotonic_buffer_resource> small_results_;
};

// One task of a batch.
struct BatchEntry {
  std::shared_ptr<Batch> batch;
  uint32_t index = 0;
};

}  // namespace spool::client::internal

#endif  // SPOOL_CLIENT_CPP_BATCH_H_
