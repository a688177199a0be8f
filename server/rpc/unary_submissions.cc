// Submit and Run: one submission, and one answer to it.

#include <memory>
#include <mutex>
#include <utility>

#include "server/engine/submission.h"
#include "server/rpc/messages.h"
#include "server/rpc/task_calls.h"

namespace spool::server {

namespace {

// Answers once every input has an id or a refusal, and the call is no longer held.
class SubmitObserver final : public SubmissionObserver {
 public:
  SubmitObserver(std::shared_ptr<HeldCall> call, int inputs, v1::SubmitResponse& response)
      : call_(std::move(call)), response_(response), unanswered_(inputs) {
    answer_.mutable_task_ids()->Resize(inputs, 0);
  }

  bool WantsOutcomes() const override { return false; }
  void OnOutcomes(const BatchHeader& /*batch*/, const OutcomeBlock& /*block*/) override {}
  void OnLost(const absl::Status& /*why*/) override {}

  void OnAccepted(const BatchHeader& batch) override {
    const std::lock_guard lock(mutex_);
    for (uint32_t i = 0; i < batch.count; ++i) {
      answer_.set_task_ids(static_cast<int>(batch.request_index + i), batch.first_id + i);
    }
    any_accepted_ = true;
    unanswered_ -= batch.count;
    AnswerIfComplete();
  }

  void OnRefused(uint32_t index, uint32_t count, const absl::Status& why) override {
    const std::lock_guard lock(mutex_);
    AddRefusal(0, index, count, why, *answer_.mutable_refusals());
    first_refusal_.Update(why);
    unanswered_ -= count;
    AnswerIfComplete();
  }

  void OnAdmitted() override {
    const std::lock_guard lock(mutex_);
    admitted_ = true;
    AnswerIfComplete();
  }

 private:
  void AnswerIfComplete() {
    if (!admitted_ || unanswered_ > 0) return;
    call_->Answer([this] {
      response_ = std::move(answer_);
      return any_accepted_ ? absl::OkStatus() : first_refusal_;
    });
  }

  const std::shared_ptr<HeldCall> call_;
  v1::SubmitResponse& response_;

  std::mutex mutex_;
  v1::SubmitResponse answer_;
  size_t unanswered_;
  bool admitted_ = false;
  bool any_accepted_ = false;
  absl::Status first_refusal_;
};

class RunObserver final : public SubmissionObserver {
 public:
  RunObserver(std::shared_ptr<HeldCall> call, v1::RunResponse& response)
      : call_(std::move(call)), response_(response) {}

  bool WantsOutcomes() const override { return !call_->answered(); }
  void OnAccepted(const BatchHeader& /*batch*/) override {}

  void OnOutcomes(const BatchHeader& batch, const OutcomeBlock& block) override {
    call_->Answer([&] {
      ToProto(Describe(batch, block, block.outcomes.front(), block.payloads, kMaxInlineBytes),
              *response_.mutable_task());
      return absl::OkStatus();
    });
  }

  void OnRefused(uint32_t /*index*/, uint32_t /*count*/, const absl::Status& why) override {
    OnLost(why);
  }

  void OnLost(const absl::Status& why) override {
    call_->Answer([&] { return why; });
  }

 private:
  const std::shared_ptr<HeldCall> call_;
  v1::RunResponse& response_;
};

UnaryReactor* Start(Engine& engine, HeldCall& call, SubmitSpec spec,
                    std::shared_ptr<SubmissionObserver> observer) {
  const auto submission =
      std::make_shared<Submission>(engine.pools(), std::move(spec), std::move(observer));
  call.Keep(submission);
  submission->Start();
  return &call;
}

}  // namespace

UnaryReactor* StartSubmit(Engine& engine, CallContext* context, const v1::SubmitRequest& request,
                          v1::SubmitResponse& response) {
  const std::shared_ptr<HeldCall> call = HeldCall::Hold(context);
  return Start(engine, *call, SpecOf(request),
               std::make_shared<SubmitObserver>(call, request.inputs_size(), response));
}

UnaryReactor* StartRun(Engine& engine, CallContext* context, const v1::RunRequest& request,
                       v1::RunResponse& response) {
  const std::shared_ptr<HeldCall> call = HeldCall::Hold(context);
  return Start(engine, *call, SpecOf(request), std::make_shared<RunObserver>(call, response));
}

}  // namespace spool::server
