// Stream: submissions in and answers out. One submission is admitted at a time, and the next
// message is read only when it is through, which is how a full pool pushes back on its client.

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "server/engine/submission.h"
#include "server/rpc/messages.h"
#include "server/rpc/outbox.h"
#include "server/rpc/task_calls.h"

namespace spool::server {

namespace {

class TaskStream final : public grpc::ServerBidiReactor<v1::StreamRequest, v1::StreamResponse>,
                         public std::enable_shared_from_this<TaskStream> {
 public:
  TaskStream(Engine& engine, CallContext& context) : engine_(engine), context_(context) {}

  void Open() {
    self_ = shared_from_this();
    ReadNext();
  }

 private:
  class Observer;

  void OnReadDone(bool ok) override;
  void OnWriteDone(bool ok) override;
  void OnCancel() override;
  void OnDone() override;

  void Submit();
  void AddChunk();
  void ReadNext();
  void Fail(absl::Status why);

  // Makes a change under the mutex, and then whatever calls to gRPC have become due.
  template <typename Change>
  void Update(const Change& change);
  bool CallGrpc(std::unique_lock<std::mutex>& lock);

  Engine& engine_;
  CallContext& context_;
  std::shared_ptr<TaskStream> self_;  // Until gRPC is done with it.
  std::atomic<bool> finished_ = false;

  // These belong to whoever has the message that was last read.
  v1::StreamRequest request_;
  uint64_t submissions_ = 0;
  std::string upload_;
  size_t upload_missing_ = 0;

  std::mutex mutex_;
  std::shared_ptr<Submission> admitting_;
  Outbox outbox_;
  size_t unanswered_ = 0;  // Inputs that still owe the client a refusal, an id or an outcome.
  bool may_read_ = false;
  bool read_all_ = false;
  bool writing_ = false;
  bool broken_ = false;
  absl::Status failure_;
  // One thread at a time calls gRPC, outside the mutex, so that nothing can follow Finish.
  bool calling_ = false;
};

class TaskStream::Observer final : public SubmissionObserver {
 public:
  Observer(std::shared_ptr<TaskStream> stream, uint64_t submission, bool detach)
      : stream_(std::move(stream)), submission_(submission), detach_(detach) {}

  bool WantsOutcomes() const override { return !detach_ && !stream_->finished_; }

  void OnAccepted(const BatchHeader& batch) override {
    stream_->Update([&] {
      stream_->outbox_.AddAcceptance(submission_, batch);
      if (detach_) stream_->unanswered_ -= batch.count;
    });
  }

  void OnRefused(uint32_t index, uint32_t count, const absl::Status& why) override {
    stream_->Update([&] {
      stream_->outbox_.AddRefusal(submission_, index, count, why);
      stream_->unanswered_ -= count;
    });
  }

  void OnOutcomes(const BatchHeader& batch, const OutcomeBlock& block) override {
    stream_->Update([&] {
      stream_->outbox_.AddOutcomes(batch, block);
      stream_->unanswered_ -= block.outcomes.size();
    });
  }

  void OnLost(const absl::Status& why) override { stream_->Fail(why); }
  void OnReadyForInput() override { stream_->ReadNext(); }

  void OnAdmitted() override {
    stream_->Update([&] {
      stream_->admitting_ = nullptr;
      stream_->may_read_ = true;
    });
  }

 private:
  const std::shared_ptr<TaskStream> stream_;
  const uint64_t submission_;
  const bool detach_;
};

void TaskStream::OnReadDone(bool ok) {
  if (!ok && upload_missing_ > 0) {
    return Fail(Refuse(Reason::kInvalid, "the stream ended before all of input_size had come"));
  }
  if (!ok) return Update([&] { read_all_ = true; });

  for (const v1::IdRange& range : request_.release()) engine_.tasks().Release(FromProto(range));
  for (const v1::IdRange& range : request_.cancel()) engine_.tasks().Cancel(FromProto(range));
  if (request_.input_chunk().size() > upload_missing_ ||
      (request_.has_submit() && upload_missing_ > 0)) {
    Fail(Refuse(Reason::kInvalid, "an input's chunks must add up to its input_size"));
  } else if (request_.has_submit()) {
    Submit();
  } else if (!request_.input_chunk().empty()) {
    AddChunk();
  } else {
    ReadNext();
  }
}

void TaskStream::Submit() {
  const v1::SubmitRequest& submit = request_.submit();
  SubmitSpec spec = SpecOf(submit);
  if (const size_t size = request_.input_size(); size > 0) {
    if (submit.inputs_size() != 1 || submit.inputs(0).size() > size) {
      return Fail(Refuse(Reason::kInvalid, "input_size goes with one input, its first part"));
    }
    upload_missing_ = size - submit.inputs(0).size();
  }
  if (upload_missing_ > 0) {
    spec.announced_bytes = request_.input_size();
    upload_ = submit.inputs(0);
  } else if (submit.inputs().empty()) {
    // There would be no input for a refusal to name.
    return Fail(Refuse(Reason::kInvalid, "a submission needs at least one input"));
  }
  const auto submission = std::make_shared<Submission>(
      engine_.pools(), std::move(spec),
      std::make_shared<Observer>(shared_from_this(), submissions_++, request_.detach()));
  Update([&] {
    admitting_ = submission;
    unanswered_ += submit.inputs_size();
  });
  // The field is `optional` so that parsing the next message reuses it.
  const auto is_long = [](const std::string& input) { return input.size() > kReusedStringBytes; };
  if (std::ranges::any_of(submit.inputs(), is_long)) delete request_.release_submit();
  submission->Start();
}

void TaskStream::AddChunk() {
  std::shared_ptr<Submission> submission;
  Update([&] { submission = admitting_; });
  if (submission) {  // Else the input was refused, and its chunks are skipped.
    upload_.reserve(upload_.size() + upload_missing_);
    upload_ += request_.input_chunk();
  }
  upload_missing_ -= request_.input_chunk().size();
  if (submission && upload_missing_ == 0) {
    submission->Supply(std::exchange(upload_, {}));
  } else {
    ReadNext();
  }
}

void TaskStream::ReadNext() {
  Update([&] { may_read_ = true; });
}

void TaskStream::Fail(absl::Status why) {
  Update([&] { failure_.Update(std::move(why)); });
}

void TaskStream::OnWriteDone(bool ok) {
  Update([&] {
    writing_ = false;
    broken_ = broken_ || !ok;
  });
}

void TaskStream::OnCancel() {
  Update([&] { broken_ = true; });
}

void TaskStream::OnDone() {
  const auto self = std::move(self_);
  upload_ = std::string();
  // Batches may hold on to the stream for as long as their tasks last.
  const std::lock_guard lock(mutex_);
  admitting_ = nullptr;
  outbox_ = {};
  v1::StreamRequest().Swap(&request_);
}

template <typename Change>
void TaskStream::Update(const Change& change) {
  std::unique_lock lock(mutex_);
  if (finished_) return;
  change();
  if (std::exchange(calling_, true)) return;
  while (CallGrpc(lock)) lock.lock();
  calling_ = false;
}

// Unlocks and makes one call, or returns false if none is due.
bool TaskStream::CallGrpc(std::unique_lock<std::mutex>& lock) {
  if (finished_) return false;
  if (may_read_ && !broken_ && failure_.ok() && !outbox_.backed_up()) {
    may_read_ = false;
    lock.unlock();
    StartRead(&request_);
    return true;
  }
  if (writing_) return false;
  if (!broken_ && !outbox_.empty()) {
    writing_ = true;
    const v1::StreamResponse& response = outbox_.Take();
    lock.unlock();
    StartWrite(&response);
    return true;
  }
  if (broken_ || !failure_.ok() || (read_all_ && unanswered_ == 0)) {
    finished_ = true;
    lock.unlock();
    Finish(ToGrpc(broken_ ? absl::CancelledError() : failure_, context_));
    return true;
  }
  return false;
}

}  // namespace

grpc::ServerBidiReactor<v1::StreamRequest, v1::StreamResponse>* StartStream(Engine& engine,
                                                                            CallContext* context) {
  const auto stream = std::make_shared<TaskStream>(engine, *context);
  stream->Open();
  return stream.get();
}

}  // namespace spool::server
