#ifndef SPOOL_INTERNAL_POOL_H_
#define SPOOL_INTERNAL_POOL_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "spool/executor.h"

namespace spool::internal {

// What every pool does the same way: `Interface`, carried out by a PoolCore.
template <typename Interface>
class Pool : public Interface {
 public:
  // Shuts the pool down, resumes it if it is paused, and waits until every accepted task has run
  // and every thread has ended. On one of the pool's own threads it does not wait, and the tasks
  // still run. Call ShutdownNow first to abandon them.
  ~Pool() override;

  void Shutdown() override;
  std::vector<Task> ShutdownNow() override;
  bool AwaitTermination(Duration timeout) final;
  void Pause() final;
  void Resume() final;
  PoolStats Stats() const override;
  ExecutorService::Offered Offer(Task& task, std::optional<OnFull> on_full = {},
                                 Priority priority = {}) final;
  bool Remove(QueuePlace place) final;
  void NotifyWhenRoom(Task callback) final;
  void NotifyWhenTerminated(Task callback) final;
  Ticket Reserve() final;
  QueuePlace Redeem(const Ticket& ticket, Task task, Priority priority = {}) final;
  Receipt AdmitBy(Task& task, TimePoint deadline) final;

  // Starts up to `count` of the core threads that tasks have not started yet; returns how many.
  size_t Prestart(size_t count = kUnbounded);

 protected:
  explicit Pool(std::shared_ptr<PoolCore> core) : core_(std::move(core)) {}

  PoolCore& core() const { return *core_; }

 private:
  Receipt Admit(Task& task, Priority priority) final;

  std::shared_ptr<PoolCore> core_;
};

}  // namespace spool::internal

#endif  // SPOOL_INTERNAL_POOL_H_
