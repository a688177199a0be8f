#include "spool/internal/pool.h"

#include "core/src/pool_core.h"
#include "spool/scheduled_executor.h"

namespace spool {

namespace {

const char* Describe(Admission reason) {
  if (reason == Admission::kShutDown) return "the pool is shut down and takes no more tasks";
  if (reason == Admission::kNoThread) {
    return "the pool has no thread and the system refused to start one: check the limits on "
           "threads and memory, and the pool's thread_factory";
  }
  return "the pool is full: submit later, raise queue_capacity or max_threads, or set on_full to "
         "kBlock";
}

}  // namespace

RejectedError::RejectedError(Admission reason) : RejectedError(reason, Describe(reason)) {}

void Ticket::Release() { pool_->ReleaseTicket(); }

namespace internal {

template <typename Interface>
Pool<Interface>::~Pool() {
  core_->Close();
}

template <typename Interface>
void Pool<Interface>::Shutdown() {
  core_->Shutdown();
}

template <typename Interface>
std::vector<Task> Pool<Interface>::ShutdownNow() {
  return core_->ShutdownNow();
}

template <typename Interface>
bool Pool<Interface>::AwaitTermination(Duration timeout) {
  return core_->AwaitTermination(timeout);
}

template <typename Interface>
void Pool<Interface>::Pause() {
  core_->SetPaused(true);
}

template <typename Interface>
void Pool<Interface>::Resume() {
  core_->SetPaused(false);
}

template <typename Interface>
PoolStats Pool<Interface>::Stats() const {
  return core_->Stats();
}

template <typename Interface>
ExecutorService::Offered Pool<Interface>::Offer(Task& task, std::optional<OnFull> on_full,
                                                Priority priority) {
  return core_->Offer(task, on_full, priority);
}

template <typename Interface>
bool Pool<Interface>::Remove(QueuePlace place) {
  return core_->Withdraw(place.value);
}

template <typename Interface>
void Pool<Interface>::NotifyWhenRoom(Task callback) {
  core_->NotifyWhenRoom(std::move(callback));
}

template <typename Interface>
void Pool<Interface>::NotifyWhenTerminated(Task callback) {
  core_->NotifyWhenTerminated(std::move(callback));
}

template <typename Interface>
Ticket Pool<Interface>::Reserve() {
  return core_->Reserve();
}

template <typename Interface>
QueuePlace Pool<Interface>::Redeem(const Ticket& ticket, Task task, Priority priority) {
  return core_->Redeem(ticket, task, priority);
}

template <typename Interface>
size_t Pool<Interface>::Prestart(size_t count) {
  return core_->Prestart(count);
}

template <typename Interface>
Receipt Pool<Interface>::Admit(Task& task, Priority priority) {
  return core_->Admit(task, priority);
}

template <typename Interface>
Receipt Pool<Interface>::AdmitBy(Task& task, TimePoint deadline) {
  return core_->Admit(task, {}, deadline);
}

template class Pool<ExecutorService>;
template class Pool<ScheduledExecutorService>;

}  // namespace internal

}  // namespace spool
