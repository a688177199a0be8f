#include "core/src/fork_join/spawned_job.h"

#include <mutex>
#include <utility>

#include "core/src/fork_join/crew.h"
#include "core/src/fork_join/fork_worker.h"
#include "spool/internal/spawned_state.h"

namespace spool::internal {

// What a spawned task spawns joins the same tree.
class SpawnedJob::Parent final : public SpawnParent {
 public:
  SpawnTree TreeOf(StopSource& source) override { return static_cast<SpawnedJob&>(source).tree_; }
  void OnStop(StopReason /*reason*/) override {}
};

SpawnedJob::SpawnedJob(Task task, SpawnTree tree, const Crew& crew)
    : ForkJob(&Run), task_(std::move(task)), tree_(std::move(tree)), crew_(&crew) {
  static constinit Parent parent;
  parent.Serve(*this);
}

void SpawnedJob::Run(ForkJob& job) {
  ForkWorker::Current()->spawns().Run(static_cast<SpawnedJob&>(job));
}

void SpawnedJob::Release(ForkJob& job) {
  auto& self = static_cast<SpawnedJob&>(job);
  if (self.released_.load(std::memory_order_acquire) ||
      self.released_.exchange(true, std::memory_order_acq_rel)) {
    delete &self;
  }
}

void ReleaseSpawned::operator()(SpawnedJob* job) const { SpawnedJob::Release(*job); }

Receipt StartSpawned(Task task, SpawnedRef& job) {
  ForkWorker* const worker = ForkWorker::Current();
  if (worker == nullptr) return ForkJoinPool::Common().AdmitBy(task, TimePoint::max());
  if (worker->StackIsLow()) ForkWorker::ThrowTooDeep();

  StopSource& parent = this_task::Stop();
  auto* const relay = static_cast<SpawnParent*>(StopRelay::Of(parent));
  SpawnTree tree = relay != nullptr ? relay->TreeOf(parent) : nullptr;
  // Only now: a stop request from here on finds the tree.
  if (parent.Token().StopRequested()) {
    task.Drop(DropReason::kCancelled);
    return {};
  }
  job.reset(new SpawnedJob(std::move(task), std::move(tree), worker->crew()));
  worker->thief().deque().PushShared(*job, &SpawnedJob::Release);
  return {};
}

void SpawnLedger::Attach(StopSource& root_stop) {
  const std::lock_guard lock(mutex_);
  root_stop_ = &root_stop;
  Serve(root_stop);
}

void SpawnLedger::Detach() {
  const std::lock_guard lock(mutex_);
  root_stop_ = nullptr;
}

void SpawnLedger::Run(SpawnedJob& job) {
  if (job.tree_ != nullptr && job.shared.home != job.shared.runner) {
    // A count of its own for what this worker spawns, or all workers would contend for one.
    job.tree_ = {std::make_shared<SpawnTree>(job.tree_->shared_from_this()), job.tree_.get()};
  }
  {
    const std::lock_guard lock(mutex_);
    job.outer_ = std::exchange(innermost_, &job);
  }
  // Only now: a stop request from here on finds the job.
  if (crew_.stopping() || (job.tree_ != nullptr && job.tree_->Token().StopRequested())) {
    job.task_.Drop(DropReason::kCancelled);
  } else {
    job.task_.Run(job);
  }
  const std::lock_guard lock(mutex_);
  innermost_ = job.outer_;
}

void SpawnLedger::StopRunning(const StopSource* tree, StopReason reason) {
  const std::lock_guard lock(mutex_);
  for (SpawnedJob* job = innermost_; job != nullptr; job = job->outer_) {
    if (tree == nullptr || job->tree_.get() == tree) job->RequestStop(reason);
  }
}

SpawnTree SpawnLedger::TreeOf(StopSource& /*source*/) {
  const std::lock_guard lock(mutex_);
  if (tree_ == nullptr) {
    tree_ = std::make_shared<TreeStop>();
    has_tree_.store(true, std::memory_order_relaxed);
  }
  return tree_;
}

void SpawnLedger::OnStop(StopReason reason) {
  std::unique_lock lock(mutex_);
  // The root may have seen the request and ended, and the tree be that of the next one.
  if (root_stop_ == nullptr || !root_stop_->Token().StopRequested()) return;
  const SpawnTree tree = tree_;
  lock.unlock();
  if (tree == nullptr) return;
  tree->RequestStop(reason);
  crew_.StopSpawned(*tree, reason);
}

// If the root was stopped, its worker may get here before OnStop does.
void SpawnLedger::ForgetTree() {
  const StopReason reason = root_stop_->Token().Reason();
  if (reason != StopReason::kNone) OnStop(reason);
  const std::lock_guard lock(mutex_);
  tree_ = nullptr;
  has_tree_.store(false, std::memory_order_relaxed);
}

}  // namespace spool::internal
