// ReadOutput: a result, or an input, in chunks.

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/rpc/messages.h"
#include "server/rpc/task_calls.h"
#include "server/status_macros.h"

namespace spool::server {

namespace {

absl::StatusOr<std::string> Read(const TaskDirectory& tasks, const v1::ReadOutputRequest& request) {
  SPOOL_ASSIGN_OR_RETURN(TaskInfo task, tasks.Get(request.id(), SIZE_MAX));
  const auto none = [&](const std::string& why) {
    return absl::FailedPreconditionError(absl::StrCat("task ", task.id, " ", why));
  };
  if (request.input()) {
    if (task.state == TaskState::kSucceeded) return none("has succeeded, so its input is gone");
    return std::move(task.input);
  }
  if (task.output_state == OutputState::kInline) return std::move(task.output);
  if (task.state == TaskState::kSucceeded)
    return none("has no result: it was released or not kept");
  return none(absl::StrCat("has no result: its state is ", NameOf(task.state)));
}

class OutputReader final : public grpc::ServerWriteReactor<v1::ReadOutputResponse> {
 public:
  explicit OutputReader(CallContext& context) : context_(context) {}

  void Send(absl::StatusOr<std::string> bytes) {
    if (!bytes.ok()) return Finish(ToGrpc(bytes.status(), context_));
    bytes_ = *std::move(bytes);
    OnWriteDone(true);
  }

 private:
  void OnWriteDone(bool ok) override {
    if (!ok) return Finish(grpc::Status::CANCELLED);
    if (sent_ == bytes_.size()) return Finish(grpc::Status::OK);
    response_.mutable_chunk()->assign(bytes_, sent_, kMaxInlineBytes);
    sent_ += response_.chunk().size();
    StartWrite(&response_);
  }

  void OnDone() override { delete this; }

  CallContext& context_;
  std::string bytes_;
  size_t sent_ = 0;
  v1::ReadOutputResponse response_;
};

}  // namespace

grpc::ServerWriteReactor<v1::ReadOutputResponse>* StartReadOutput(
    Backend& backend, CallContext* context, const v1::ReadOutputRequest& request) {
  auto* reader = new OutputReader(*context);
  Offload(
      backend.reads,
      [reader, &tasks = backend.engine.tasks(), &request] { reader->Send(Read(tasks, request)); },
      [reader](const absl::Status& why) { reader->Send(why); });
  return reader;
}

}  // namespace spool::server
