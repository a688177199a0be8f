#include "core/src/fork_join/fork_worker.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>

#include "core/src/fork_join/crew.h"
#include "spool/internal/scoped_job.h"
#include "spool/internal/spin.h"

namespace spool::internal {

ForkWorker::ForkWorker(Crew& crew, bool may_hide)
    : thief_(crew, may_hide), crew_(crew), spawns_(crew) {}

void ForkWorker::Attach(StopSource& stop) {
  constexpr size_t kStackReserve = 1 << 20;
  void* end = nullptr;
  size_t size = 0;
  if (pthread_attr_t attributes; pthread_getattr_np(pthread_self(), &attributes) == 0) {
    pthread_attr_getstack(&attributes, &end, &size);
    pthread_attr_destroy(&attributes);
  }
  stack_end_ = reinterpret_cast<uintptr_t>(end);
  stack_limit_ = stack_end_ + std::min(size / 8, kStackReserve);

  thief_.deque().Attach(fork_stack, stack_limit_);
  spawns_.Attach(stop);
  current_ = this;
  wait_helper = this;
}

void ForkWorker::Detach() {
  wait_helper = nullptr;
  current_ = nullptr;
  spawns_.Detach();
  thief_.deque().Detach();
}

bool ForkWorker::StackIsLow() const {
  const auto here = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  return here >= stack_end_ && here <= stack_limit_;  // a fiber's stack may lie lower still
}

void ForkWorker::ThrowTooDeep() {
  throw std::length_error(
      "the fork/join tree is too deep for the worker's stack: split the work more evenly, or raise "
      "the pool's thread_factory.stack_size");
}

void ForkWorker::BeginBlocking() {
  thief_.deque().Open();
  if (blocking_depth_++ == 0) has_spare_ = crew_.BeginBlocking();
}

void ForkWorker::EndBlocking() {
  if (--blocking_depth_ == 0) crew_.EndBlocking(has_spare_);
}

// The waiter's other children are left to a spare thread: on this stack, one that needs what the
// waiter does next would never return. They run here only once spares have run out, and never in a
// wait with a deadline, since a task could take it far past that.
void ForkWorker::HelpUntilDone(FutureCore& future, TimePoint deadline) {
  if (deadline == TimePoint::max()) {
    SpawnedJob* const job = future.Spawned();
    if (job != nullptr && job->BelongsTo(crew_)) return thief_.Await(*job, *job->shared.home);
  } else if (deadline <= std::chrono::steady_clock::now()) {
    return;
  }
  if (future.Done() || SpinUntil([&] { return future.Done(); })) return;
  bool may_help = deadline == TimePoint::max();
  while (!future.Done()) {
    may_help = may_help && !thief_.deque().settled();
    {
      const ManagedBlock blocking;
      if (!may_help) return static_cast<void>(future.Block(deadline));
      // Workers that block with no spare may come to hold every place, this one's spare included.
      constexpr std::chrono::milliseconds kLookAgain(10);
      while (!crew_.ShortHanded()) {
        if (future.Block(Deadline(kLookAgain))) return;
      }
    }
    may_help = thief_.RunOwn(WorkDeque::End::kNewest);
  }
}

}  // namespace spool::internal
