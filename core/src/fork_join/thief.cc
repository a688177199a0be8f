#include "core/src/fork_join/thief.h"

#include <utility>

#include "spool/internal/spin.h"

namespace spool::internal {

using Manner = WorkDeque::Manner;

void Thief::JoinRing(Thief& neighbour) {
  next_.store(neighbour.next_.load(std::memory_order_relaxed), std::memory_order_relaxed);
  neighbour.next_.store(this, std::memory_order_release);  // pairs with Scan
}

bool Thief::RunOwn(WorkDeque::End end) {
  ForkJob* job = deque_.settled() ? nullptr : deque_.Pop(end, first_child_);
  if (job != nullptr) Run(*job);
  return job != nullptr;
}

bool Thief::RunStolen() {
  ForkJob* job = nullptr;
  const auto look = [&] {
    job = Scan(Manner::kWait);
    return job != nullptr || !signal_.Raised();
  };
  if (!look() && !SpinUntil(look)) job = Scan(Manner::kForce);
  if (job == nullptr) return false;
  signal_.PassOn();
  Run(*job);
  return true;
}

void Thief::Await(ForkJob& job, WorkDeque& home) {
  if (deque_.Claim(job, home)) return Run(job);
  while (!job.Done()) {
    if (RunOwn(WorkDeque::End::kNewest)) continue;
    if (ForkJob* descendant = FindHelp(job)) Run(*descendant);
  }
}

ForkJob* Thief::Scan(Manner manner) {
  Thief* victim = this;
  while ((victim = victim->next_.load(std::memory_order_acquire)) != this) {
    if (ForkJob* job = victim->deque_.Steal(deque_, manner)) return job;
  }
  return nullptr;
}

// Null once `awaited` is done.
ForkJob* Thief::FindHelp(ForkJob& awaited) {
  ForkJob* job = nullptr;
  const auto look = [&] {
    if (awaited.Done()) return true;
    job = WorkDeque::StealFor(awaited, deque_);
    return job != nullptr;
  };
  if (!deque_.settled()) deque_.Open();
  while (job == nullptr && !look() && !SpinUntil(look)) {
    job = WorkDeque::StealForOrSleep(awaited, deque_);
  }
  return job;
}

void Thief::Run(ForkJob& job) {
  if (job.shared.home != &deque_) steals_.store(steals() + 1, std::memory_order_relaxed);
  const uint64_t outer = std::exchange(first_child_, job.shared.first_child);
  job.run(job);
  first_child_ = outer;
  const auto release = job.shared.release;
  deque_.Finish(job);
  if (release != nullptr) release(job);
}

}  // namespace spool::internal
