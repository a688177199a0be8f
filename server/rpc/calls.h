// The three ways to answer a unary call, none of which blocks a thread of gRPC's: at once, from
// another thread, or whenever the engine calls back.

#ifndef SPOOL_SERVER_RPC_CALLS_H_
#define SPOOL_SERVER_RPC_CALLS_H_

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/status/status.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/server_callback.h"
#include "server/engine/observer.h"
#include "spool/executor.h"

namespace spool::server {

using CallContext = grpc::CallbackServerContext;
using UnaryReactor = grpc::ServerUnaryReactor;

// Also puts the status's reason, if it has one, into the call's trailing metadata.
grpc::Status ToGrpc(const absl::Status& status, CallContext& context);

// `handle` fills in the response.
UnaryReactor* AnswerNow(CallContext* context, const std::function<absl::Status()>& handle);
UnaryReactor* AnswerOn(ExecutorService& threads, CallContext* context,
                       std::function<absl::Status()> handle);

// Runs `work` on `threads`, or else `refused` with the reason.
void Offload(ExecutorService& threads, std::function<void()> work,
             const std::function<void(const absl::Status&)>& refused);

// A call that waits for the engine, or for its client to give up, whichever comes first.
class HeldCall final : public UnaryReactor {
 public:
  // The handler must return the call to gRPC.
  static std::shared_ptr<HeldCall> Hold(CallContext* context);

  // Keeps `subscription` until the call has ended.
  void Keep(Subscription subscription);

  // Does nothing if the call has been answered or abandoned, and its messages may be gone. So only
  // `handle` may touch them.
  void Answer(const std::function<absl::Status()>& handle);

  bool answered() const { return answered_; }

 private:
  explicit HeldCall(CallContext& context) : context_(context) {}

  void OnCancel() override;
  void OnDone() override;

  CallContext& context_;
  std::atomic<bool> answered_ = false;

  std::mutex mutex_;
  std::shared_ptr<HeldCall> self_;  // Until gRPC is done with it.
  std::vector<Subscription> kept_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_RPC_CALLS_H_
