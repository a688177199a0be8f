#include "server/rpc/calls.h"

#include <string>
#include <utility>

#include "server/engine/refusal.h"
#include "server/rpc/messages.h"
#include "spool/task.h"

namespace spool::server {

grpc::Status ToGrpc(const absl::Status& status, CallContext& context) {
  if (const std::optional<Reason> reason = ReasonOf(status)) {
    context.AddTrailingMetadata("spool-reason", v1::Reason_Name(ToProto(*reason)));
  }
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

UnaryReactor* AnswerNow(CallContext* context, const std::function<absl::Status()>& handle) {
  UnaryReactor* reactor = context->DefaultReactor();
  reactor->Finish(ToGrpc(handle(), *context));
  return reactor;
}

UnaryReactor* AnswerOn(ExecutorService& threads, CallContext* context,
                       std::function<absl::Status()> handle) {
  UnaryReactor* reactor = context->DefaultReactor();
  const auto finish = [reactor, context](const absl::Status& status) {
    reactor->Finish(ToGrpc(status, *context));
  };
  Offload(threads, [finish, handle = std::move(handle)] { finish(handle()); }, finish);
  return reactor;
}

void Offload(ExecutorService& threads, std::function<void()> work,
             const std::function<void(const absl::Status&)>& refused) {
  Task task(std::move(work));
  if (threads.Offer(task).admission == Admission::kAccepted) return;
  refused(absl::ResourceExhaustedError("the daemon has too many calls to answer: try again later"));
}

std::shared_ptr<HeldCall> HeldCall::Hold(CallContext* context) {
  std::shared_ptr<HeldCall> call(new HeldCall(*context));
  call->self_ = call;
  return call;
}

void HeldCall::Keep(Subscription subscription) {
  const std::lock_guard lock(mutex_);
  if (self_) kept_.push_back(std::move(subscription));
}

void HeldCall::Answer(const std::function<absl::Status()>& handle) {
  if (!answered_.exchange(true)) Finish(ToGrpc(handle(), context_));
}

void HeldCall::OnCancel() {
  Answer([] { return absl::CancelledError(); });
}

void HeldCall::OnDone() {
  std::unique_lock lock(mutex_);
  const auto self = std::move(self_);
  const auto kept = std::move(kept_);
  lock.unlock();
}

}  // namespace spool::server
