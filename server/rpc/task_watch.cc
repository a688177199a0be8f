// WatchTasks: writes whatever has gathered in the watcher's backlog, one message at a time, and
// ends when the pool has terminated.

#include <memory>
#include <mutex>
#include <utility>

#include "server/engine/change_feed.h"
#include "server/rpc/messages.h"
#include "server/rpc/task_calls.h"

namespace spool::server {

namespace {

class TaskWatch final : public grpc::ServerWriteReactor<v1::WatchTasksResponse>,
                        public std::enable_shared_from_this<TaskWatch> {
 public:
  void Open(const absl::StatusOr<std::shared_ptr<Pool>>& found, CallContext& context) {
    self_ = shared_from_this();
    if (!found.ok()) return Finish(ToGrpc(found.status(), context));
    Pool& pool = **found;
    const std::weak_ptr<TaskWatch> weak = self_;
    backlog_ = std::make_shared<ChangeBacklog>([&engine = pool.context(), weak] {
      engine.Post([weak] {
        if (const auto self = weak.lock()) self->Update([] {});
      });
    });
    pool.changes().Subscribe(backlog_);
    termination_ = pool.AwaitTermination([weak] {
      if (const auto self = weak.lock()) self->Update([&] { self->terminated_ = true; });
    });
    StartWrite(&response_);  // Tells the client that it misses nothing from here on.
  }

 private:
  void OnWriteDone(bool ok) override {
    Update([&] {
      busy_ = false;
      broken_ = broken_ || !ok;
    });
  }

  void OnCancel() override {
    Update([&] { broken_ = true; });
  }

  void OnDone() override { self_ = nullptr; }

  // Makes a change under the mutex, and then the next call to gRPC if one is due.
  template <typename Change>
  void Update(const Change& change) {
    std::unique_lock lock(mutex_);
    change();
    if (busy_) return;
    const ChangeBacklog::Page page = backlog_->Take();
    const grpc::Status status = broken_ ? grpc::Status::CANCELLED : grpc::Status::OK;
    busy_ = broken_ || terminated_ || !page.empty();
    if (!busy_) return;
    lock.unlock();
    if (!status.ok() || page.empty()) return Finish(status);
    ToProto(page, response_);
    StartWrite(&response_);
  }

  std::shared_ptr<TaskWatch> self_;  // Until gRPC is done with it.
  std::shared_ptr<ChangeBacklog> backlog_;
  Subscription termination_;
  v1::WatchTasksResponse response_;

  std::mutex mutex_;
  bool busy_ = true;  // With a write, or for good with Finish.
  bool broken_ = false;
  bool terminated_ = false;
};

}  // namespace

grpc::ServerWriteReactor<v1::WatchTasksResponse>* StartWatch(Engine& engine, CallContext* context,
                                                             const v1::WatchTasksRequest& request) {
  const auto watch = std::make_shared<TaskWatch>();
  watch->Open(engine.pools().Find(request.pool()), *context);
  return watch.get();
}

}  // namespace spool::server
