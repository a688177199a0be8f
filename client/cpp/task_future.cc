#include <utility>

#include "client/cpp/batch.h"
#include "client/cpp/pool_stream.h"
#include "spool/client.h"

namespace spool::client {
namespace {

using internal::Stage;

bool Await(const internal::Batch& batch, uint32_t index, Stage stage,
           internal::Deadline deadline = internal::kNever) {
  return batch.Reached(index, stage) || batch.stream().Await(batch, index, stage, deadline);
}

}  // namespace

TaskFuture& TaskFuture::operator=(TaskFuture&& other) noexcept {
  if (this != &other) {
    Abandon();
    batch_ = std::move(other.batch_);
    index_ = other.index_;
  }
  return *this;
}

TaskFuture::~TaskFuture() { Abandon(); }

void TaskFuture::Abandon() {
  if (batch_ != nullptr && Ready()) batch_->Forget(index_);
}

absl::StatusOr<std::string_view> TaskFuture::Get() & {
  Await(*batch_, index_, Stage::kComplete);
  return batch_->Result(index_);
}

absl::StatusOr<std::string> TaskFuture::Get() && {
  const absl::StatusOr<std::string_view> result = Get();
  if (!result.ok()) return result.status();
  return std::string(*result);
}

absl::StatusOr<uint64_t> TaskFuture::Id() {
  Await(*batch_, index_, Stage::kAccepted);
  if (const uint64_t id = batch_->id(index_); id != 0) return id;
  return Get().status();
}

bool TaskFuture::Ready() const { return batch_->Reached(index_, Stage::kComplete); }

bool TaskFuture::WaitFor(std::chrono::nanoseconds timeout) {
  return Ready() || Await(*batch_, index_, Stage::kComplete, internal::DeadlineAfter(timeout));
}

v1::Task TaskFuture::Outcome() {
  Await(*batch_, index_, Stage::kComplete);
  return batch_->Outcome(index_);
}

absl::Status TaskFuture::Cancel() {
  const absl::StatusOr<uint64_t> id = Id();
  if (!id.ok()) return id.status();
  v1::CancelTaskRequest request;
  request.set_id(*id);
  return batch_->stream().connection().admin.CancelTask(request).status();
}

void TaskFuture::Release() {
  if (Ready()) batch_->Release(index_);
}

}  // namespace spool::client
