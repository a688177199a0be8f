#include "spool/internal/scoped_job.h"

#include <new>
#include <stdexcept>
#include <string>
#include <utility>

#include "core/src/fork_join/crew.h"
#include "core/src/fork_join/fork_worker.h"
#include "core/src/pool_core.h"
#include "core/src/report.h"
#include "spool/fork_join_pool.h"

namespace spool::internal {

void ScopedJob::Share() {
  ForkWorker* const worker = ForkWorker::Current();
  if (worker == nullptr) return SubmitToCommonPool();
  WorkDeque& deque = worker->thief().deque();
  deque.Share();
  // If a thief was quicker, the next fork will throw.
  if (worker->StackIsLow() && deque.Claim(*this, deque)) ForkWorker::ThrowTooDeep();
}

// Such a job is in no deque, and keeps its place in the pool's queue as its serial.
void ScopedJob::SubmitToCommonPool() {
  fork_stack.Clear();
  ::new (&shared) Shared{.home = nullptr, .serial = 0};
  struct Submission {
    void operator()() const {
      if (job->stop_ == nullptr) job->stop_ = &this_task::Stop();
      job->run(*job);
      Finish();
    }
    void Drop(DropReason reason) const {
      std::construct_at(&job->error_, std::make_exception_ptr(CancelledError(reason)));
      Finish();
    }
    void Finish() const {
      const Atomic<uint32_t>* const done = &job->shared.done;
      job->shared.done.store(1, std::memory_order_release);
      FutexWake(done, 1);
    }
    ScopedJob* job;
  };
  Task task = Submission{this};
  const auto [admission, place] = ForkJoinPool::Common().Offer(task, OnFull::kAbort);
  shared.serial = place.value;
  if (admission != Admission::kAccepted) task.Run();
}

void ScopedJob::AwaitAndRethrow() {
  if (joined()) throw std::logic_error("the fork was joined already");
  if (ForkWorker* const worker = ForkWorker::Current()) {
    worker->thief().Await(*this, worker->thief().deque());
  } else {
    while (!ForkJob::Done()) FutexWait(shared.done, 0);
  }
  std::exception_ptr error = std::move(error_);
  std::destroy_at(&error_);
  if (error) std::rethrow_exception(std::move(error));
}

bool ScopedJob::Cancel() {
  if (joined()) return false;
  ForkWorker* const worker = ForkWorker::Current();
  if (worker == nullptr) return ForkJoinPool::Common().Remove({shared.serial});
  const bool withdrawn = worker->thief().deque().Claim(*this, worker->thief().deque());
  if (withdrawn) {
    std::construct_at(&error_, std::make_exception_ptr(CancelledError(DropReason::kCancelled)));
    shared.done.store(1, std::memory_order_relaxed);
  }
  return withdrawn;
}

bool ScopedJob::Done() {
  if (joined()) return true;
  ForkWorker* const worker = ForkWorker::Current();
  if (worker != nullptr && !fork_stack.empty()) worker->thief().deque().Share();
  return ForkJob::Done();
}

void ScopedJob::ThrowSkipped() const { throw CancelledError(token().Reason()); }

void ScopedJob::ReportUnjoined() {
  if (std::uncaught_exceptions() > 0) return;
  try {
    throw;
  } catch (const CancelledError&) {  // NOLINT(bugprone-empty-catch): someone asked for that
  } catch (...) {
    ForkWorker* const worker = ForkWorker::Current();
    const auto handler =
        worker != nullptr ? worker->crew().core().options().hooks.on_uncaught : nullptr;
    if (!handler) return ReportUncaught("a fork that nobody joined", std::current_exception());
    CallAndReport("on_uncaught", [&] { handler(std::current_exception()); });
  }
}

}  // namespace spool::internal
