#include "spool/scheduled_thread_pool_executor.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "core/src/pool_core.h"
#include "core/src/timetable.h"

namespace spool {

namespace {

// Throws if only a scheduled pool cannot work this way. The core checks the rest.
ThreadPoolOptions ForCore(const ScheduledPoolOptions& options) {
  if (options.on_full == OnFull::kDiscardOldest) {
    throw std::invalid_argument(
        "a scheduled pool cannot use discard-oldest, which would drop tasks that have come due: "
        "choose another policy");
  }
  return {.core_threads = options.core_threads,
          .queue_capacity = options.queue_capacity,
          .on_full = options.on_full,
          .keep_alive = options.keep_alive,
          .core_timeout = options.core_timeout,
          .name = options.name,
          .thread_factory = options.thread_factory,
          .hooks = options.hooks,
          .timing = options.timing,
          .clock = options.clock};
}

}  // namespace

void ScheduledPoolOptions::Validate() const { ForCore(*this).Validate(); }

ScheduledThreadPoolExecutor::ScheduledThreadPoolExecutor(const Options& options)
    : Pool(internal::PoolCore::Create(ForCore(options))),
      timetable_(internal::Timetable::Create(core(), options)) {}

ScheduledThreadPoolExecutor::~ScheduledThreadPoolExecutor() { timetable_->Close(); }

void ScheduledThreadPoolExecutor::Update(const Options& options) {
  timetable_->Update(options, ForCore(options));
}

ScheduledPoolOptions ScheduledThreadPoolExecutor::options() const { return timetable_->options(); }

void ScheduledThreadPoolExecutor::Shutdown() { timetable_->Shutdown(); }

std::vector<Task> ScheduledThreadPoolExecutor::ShutdownNow() { return timetable_->ShutdownNow(); }

PoolStats ScheduledThreadPoolExecutor::Stats() const { return timetable_->Stats(); }

internal::Scheduled ScheduledThreadPoolExecutor::AdmitDelayed(Task& task, Duration delay) {
  return timetable_->AddDelayed(task, delay);
}

ScheduledFuture<void> ScheduledThreadPoolExecutor::AdmitPeriodic(
    std::function<void(StopToken)> body, const internal::Recurrence& recurrence) {
  return timetable_->AddPeriodic(std::move(body), recurrence);
}

}  // namespace spool
