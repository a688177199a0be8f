#include "client/cpp/batch.h"

#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cpp/id_ranges.h"
#include "client/cpp/pool_stream.h"

namespace spool::client::internal {
namespace {

// A result up to this size stays in memory as long as any future of its batch.
constexpr size_t kSmallResult = 1024;
constexpr size_t kTypicalResult = 64;

}  // namespace

struct Batch::Detail {
  absl::Status status;
  // Has no output, and is null if no outcome came or the task simply succeeded.
  std::unique_ptr<v1::Task> task;
  std::string output;
  // The result has yet to be fetched.
  bool stored = false;
};

Batch::Batch(std::shared_ptr<PoolStream> stream, std::string_view type, TaskOptions options)
    : stream_(std::move(stream)),
      type_(type),
      options_(std::move(options)),
      releasable_(options_.request_id.empty() && !options_.no_result && !options_.detach) {}

Batch::~Batch() {
  IdRanges released;
  for (uint32_t index = 0; index < slots_.size(); ++index) {
    Forget(index);
    if (slots_[index].release) AppendId(released, slots_[index].id);
  }
  if (!released.empty()) stream_->Release(released);
}

void Batch::Seal() {
  slots_ = std::vector<Slot>(size_);
  small_results_.emplace(size_ * kTypicalResult);
  sealed_.store(true, std::memory_order_release);
}

void Batch::Accept(uint32_t index, uint64_t id) {
  slots_[index].id = id;
  slots_[index].stage.store(options_.detach ? Stage::kComplete : Stage::kAccepted,
                            std::memory_order_release);
}

void Batch::Succeed(uint32_t index, std::string& output) {
  if (output.size() <= kSmallResult) {
    Slot& slot = slots_[index];
    void* copy = small_results_->allocate(output.size(), 1);
    slot.output = static_cast<const char*>(std::memcpy(copy, output.data(), output.size()));
    slot.output_size = output.size();
    slot.stage.store(Stage::kComplete, std::memory_order_release);
    return;
  }
  Complete(index, Hold(std::exchange(output, {})));
}

std::unique_ptr<Batch::Detail> Batch::Hold(std::string output) const {
  auto detail = std::make_unique<Detail>();
  Connection& connection = stream_->connection();
  detail->stored = !output.empty() && connection.results_held >= connection.result_budget;
  if (!detail->stored) {
    connection.results_held += output.size();
    detail->output = std::move(output);
  }
  return detail;
}

void Batch::Finish(uint32_t index, v1::Task task) {
  std::unique_ptr<Detail> detail = Hold(std::exchange(*task.mutable_output(), {}));
  detail->status = StatusOf(task);
  if (task.output_state() == v1::OUTPUT_STATE_STORED) detail->stored = true;
  if (task.output_state() == v1::OUTPUT_STATE_RELEASED && !options_.no_result) {
    detail->status = absl::FailedPreconditionError(
        absl::StrCat("task ", task.id(), " succeeded, but its result is no longer kept"));
  }
  detail->task = std::make_unique<v1::Task>(std::move(task));
  Complete(index, std::move(detail));
}

void Batch::Fail(uint32_t index, const absl::Status& status) {
  Complete(index, std::make_unique<Detail>(Detail{.status = status}));
}

void Batch::Complete(uint32_t index, std::unique_ptr<Detail> detail) {
  slots_[index].detail = std::move(detail);
  slots_[index].stage.store(Stage::kComplete, std::memory_order_release);
}

absl::StatusOr<std::string_view> Batch::Result(uint32_t index) {
  Slot& slot = slots_[index];
  std::string_view output(slot.output, slot.output_size);
  if (Detail* detail = slot.detail.get()) {
    if (!detail->status.ok()) return detail->status;
    if (detail->stored) {
      absl::StatusOr<std::string> fetched = stream_->connection().admin.ReadOutput(slot.id);
      if (!fetched.ok()) return fetched.status();
      stream_->connection().results_held += fetched->size();
      detail->output = *std::move(fetched);
      detail->stored = false;
    }
    output = detail->output;
  }
  if (!options_.keep_result) slot.release = releasable_;
  return output;
}

v1::Task Batch::Outcome(uint32_t index) const {
  const Detail* detail = slots_[index].detail.get();
  if (detail != nullptr && detail->task != nullptr) return *detail->task;
  v1::Task task;
  task.set_id(id(index));
  task.set_pool(stream_->pool());
  task.set_type(type_);
  if (detail != nullptr && !detail->status.ok()) {
    task.set_error(std::string(detail->status.message()));
  } else if (!options_.detach) {
    task.set_state(v1::TASK_STATE_SUCCEEDED);
    task.set_attempts(1);
  }
  return task;
}

void Batch::Release(uint32_t index) {
  Slot& slot = slots_[index];
  slot.release = releasable_ && (slot.detail == nullptr || slot.detail->status.ok());
}

void Batch::Forget(uint32_t index) {
  std::unique_ptr<Detail>& detail = slots_[index].detail;
  if (detail == nullptr) return;
  stream_->connection().results_held -= detail->output.size();
  detail.reset();
}

}  // namespace spool::client::internal
