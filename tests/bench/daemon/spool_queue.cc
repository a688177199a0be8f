#include <vector>

#include "spool/admin.h"
#include "spool/client.h"
#include "tests/bench/daemon/queue.h"

namespace spool::bench {
namespace {

constexpr char kPool[] = "bench";

class SpoolQueue : public Queue {
 public:
  SpoolQueue(const std::string& socket, bool synced)
      : client_(client::Client::Connect({.address = "unix:" + socket}).value()) {
    v1::CreatePoolRequest request;
    request.set_name(kPool);
    if (!synced) request.mutable_settings()->set_storage(v1::STORAGE_MEMORY);
    (void)client_.admin().CreatePool(request).value();
  }

  void Stream(uint64_t count) override {
    for (const uint64_t goal = payloads.checked() + count; payloads.checked() < goal;) {
      if (payloads.sent() - payloads.checked() == kWindow) CheckOldest();
      client::TaskFuture& slot = window_[payloads.sent() % kWindow];
      slot = client_.Submit(kPool, "echo", payloads.Next());
    }
  }

  void Drain() override {
    while (payloads.checked() < payloads.sent()) CheckOldest();
  }

  void RoundTrip() override {
    client::TaskFuture future = client_.Submit(kPool, "echo", payloads.Next());
    payloads.Check(future.Get().value());
  }

  void Fill(uint64_t count) override {
    v1::UpdatePoolRequest update;
    update.set_name(kPool);
    update.mutable_settings()->set_queue_capacity(count);
    (void)client_.admin().UpdatePool(update).value();
    v1::PausePoolRequest pause;
    pause.set_name(kPool);
    (void)client_.admin().PausePool(pause).value();

    for (uint64_t i = 0; i < count + kWindow; ++i) {
      client::TaskFuture& slot = window_[i % kWindow];
      if (i >= kWindow) (void)slot.Id().value();
      if (i < count) slot = client_.Submit(kPool, "echo", payloads.Next(), {.detach = true});
    }
  }

 private:
  void CheckOldest() { payloads.Check(window_[payloads.checked() % kWindow].Get().value()); }

  client::Client client_;
  std::vector<client::TaskFuture> window_ = std::vector<client::TaskFuture>(kWindow);
};

}  // namespace

std::unique_ptr<Queue> ConnectToSpool(const std::string& socket, bool synced) {
  return std::make_unique<SpoolQueue>(socket, synced);
}

}  // namespace spool::bench
