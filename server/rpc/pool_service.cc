#include <algorithm>
#include <chrono>
#include <memory>
#include <span>

#include "grpcpp/alarm.h"
#include "server/rpc/calls.h"
#include "server/rpc/messages.h"
#include "server/rpc/pool_messages.h"
#include "server/rpc/services.h"
#include "server/status_macros.h"
#include "spool/v1/pool.grpc.pb.h"

namespace spool::server {

namespace {

constexpr size_t kMaxReturnedRanges = 100'000;

template <typename Response>
absl::Status Show(const absl::StatusOr<PoolInfo>& pool, Response* response) {
  if (pool.ok()) ToProto(*pool, *response->mutable_pool());
  return pool.status();
}

class PoolService final : public v1::PoolService::CallbackService {
 public:
  explicit PoolService(Backend& backend)
      : pools_(backend.engine.pools()), changes_(backend.changes) {}

  UnaryReactor* CreatePool(CallContext* context, const v1::CreatePoolRequest* request,
                           v1::CreatePoolResponse* response) override {
    return AnswerOn(changes_, context, [=, this]() -> absl::Status {
      SPOOL_ASSIGN_OR_RETURN(const PoolSettings settings, FromProto(request->settings()));
      return Show(pools_.Create(request->name(), settings), response);
    });
  }

  UnaryReactor* GetPool(CallContext* context, const v1::GetPoolRequest* request,
                        v1::GetPoolResponse* response) override {
    return AnswerNow(context, [&]() -> absl::Status {
      SPOOL_ASSIGN_OR_RETURN(const auto pool, pools_.Find(request->name()));
      return Show(pool->Info(), response);
    });
  }

  UnaryReactor* ListPools(CallContext* context, const v1::ListPoolsRequest* request,
                          v1::ListPoolsResponse* response) override {
    return AnswerNow(context, [&] {
      const int size = static_cast<int>(PageSize(request->page_size()));
      for (const auto& pool : pools_.All()) {
        if (pool->name() <= request->page_token()) continue;
        if (response->pools_size() == size) {
          response->set_next_page_token(response->pools(size - 1).name());
          break;
        }
        ToProto(pool->Info(), *response->add_pools());
      }
      return absl::OkStatus();
    });
  }

  UnaryReactor* UpdatePool(CallContext* context, const v1::UpdatePoolRequest* request,
                           v1::UpdatePoolResponse* response) override {
    return AnswerOn(changes_, context, [=, this]() -> absl::Status {
      SPOOL_ASSIGN_OR_RETURN(const auto edit, EditOf(*request));
      return Show(pools_.Update(request->name(), edit), response);
    });
  }

  UnaryReactor* DeletePool(CallContext* context, const v1::DeletePoolRequest* request,
                           v1::DeletePoolResponse* /*response*/) override {
    return AnswerOn(changes_, context,
                    [=, this] { return pools_.Delete(request->name(), request->force()); });
  }

  UnaryReactor* PausePool(CallContext* context, const v1::PausePoolRequest* request,
                          v1::PausePoolResponse* response) override {
    return AnswerOn(changes_, context,
                    [=, this] { return Show(pools_.SetPaused(request->name(), true), response); });
  }

  UnaryReactor* ResumePool(CallContext* context, const v1::ResumePoolRequest* request,
                           v1::ResumePoolResponse* response) override {
    return AnswerOn(changes_, context,
                    [=, this] { return Show(pools_.SetPaused(request->name(), false), response); });
  }

  UnaryReactor* Shutdown(CallContext* context, const v1::ShutdownRequest* request,
                         v1::ShutdownResponse* response) override {
    return AnswerOn(changes_, context,
                    [=, this] { return Show(pools_.Shutdown(request->name()), response); });
  }

  UnaryReactor* ShutdownNow(CallContext* context, const v1::ShutdownNowRequest* request,
                            v1::ShutdownNowResponse* response) override {
    return AnswerOn(changes_, context, [=, this]() -> absl::Status {
      SPOOL_ASSIGN_OR_RETURN(const auto stopped, pools_.ShutdownNow(request->name()));
      for (const IdRange range : stopped.returned) {
        response->set_returned_count(response->returned_count() + range.count);
        if (response->returned_size() == kMaxReturnedRanges) continue;
        v1::IdRange& out = *response->add_returned();
        out.set_first(range.first);
        out.set_count(range.count);
      }
      return Show(stopped.pool, response);
    });
  }

  UnaryReactor* AwaitTermination(CallContext* context, const v1::AwaitTerminationRequest* request,
                                 v1::AwaitTerminationResponse* response) override {
    const Micros timeout = FromProto(request->timeout());
    const auto pool = pools_.Find(request->name());
    absl::Status status = pool.status();
    status.Update(CheckDuration("timeout", timeout));
    if (!status.ok()) return AnswerNow(context, [&] { return status; });

    const std::shared_ptr<HeldCall> call = HeldCall::Hold(context);
    const auto answer = [call, response](bool terminated) {
      call->Answer([&] {
        response->set_terminated(terminated);
        return absl::OkStatus();
      });
    };
    call->Keep((*pool)->AwaitTermination([answer] { answer(true); }));
    if (request->has_timeout()) {
      const auto alarm = std::make_shared<grpc::Alarm>();
      alarm->Set(std::chrono::system_clock::now() + timeout, [answer](bool) { answer(false); });
      call->Keep(alarm);
    }
    return call.get();
  }

  UnaryReactor* GetStats(CallContext* context, const v1::GetStatsRequest* request,
                         v1::GetStatsResponse* response) override {
    return AnswerNow(context, [&]() -> absl::Status {
      SPOOL_ASSIGN_OR_RETURN(const auto pool, pools_.Find(request->name()));
      ToProto(pool->Info(), *response->mutable_stats());
      return absl::OkStatus();
    });
  }

 private:
  PoolRegistry& pools_;
  ExecutorService& changes_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakePoolService(Backend& backend) {
  return std::make_unique<PoolService>(backend);
}

}  // namespace spool::server
