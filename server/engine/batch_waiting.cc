// The WAITING state. A task has a bit for each thing that it waits for, and whatever ends a wait
// clears the bit; with the last one the task goes to the executor, on its batch's ticket.

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "server/engine/batch.h"
#include "server/engine/pool.h"
#include "server/engine/refusal.h"
#include "server/status_macros.h"

namespace spool::server {

Batch::Waits Batch::SharedWaits() const {
  return (header_.options.due ? kDelay : 0) | (type_ == nullptr ? kPlugin : 0) |
         (dependencies_ && !dependencies_->met() ? kDependencies : 0);
}

// Puts the task into its key's line, and onto the waiting list if it has anything to wait for.
Batch::Entry Batch::Enter(uint32_t index, Waits waits, bool force) {
  // Held through the join, or the task ahead could pass the turn on before this one waits for it.
  const Lock lock(mutex_);
  if (const std::string_view key = body_->KeyOf(index); !key.empty()) {
    links_[index] = {.key = key, .batch = this, .index = index};
    if (!pool_->key_lines().Join(links_[index])) waits |= kKey;
  }
  if (waits == 0) return Entry::kFree;
  if (!force && !pool_->waiting_places().HasRoom()) return Entry::kNoRoom;
  WaitAgain(index, waits);
  return Entry::kWaiting;
}

void Batch::LeaveKeyLine(uint32_t index) {
  if (body_->KeyOf(index).empty()) return;
  const KeyLines::Turn next = pool_->key_lines().Leave(links_[index]);
  if (next.batch) next.batch->Unblock(kKey, next.index, 1);
}

// The task was accepted, so the waiting list takes it even past its capacity.
void Batch::WaitAgain(uint32_t index, Waits waits) {
  if (stopping_) return FinishUnstarted(index, TaskState::kReturned);
  if (slots_[index].waits == 0) {
    pool_->waiting_places().Take(1);
    SetState(index, TaskState::kWaiting);
  }
  slots_[index].waits |= waits;
  if (waits == kBackoff) {
    Retries& retries = retries_[index];
    retries.timer =
        pool_->context().At(retries.attempts.back().retry_at, Unblocker(kBackoff, index, 1));
  }
}

// For a task that is being finished, wherever it was.
void Batch::StopWaiting(uint32_t index) {
  Slot& slot = slots_[index];
  if (slot.rated) pool_->rate_limiter().Forget({header_.options.priority, ids_.first + index});
  if ((slot.waits & kBackoff) != 0) pool_->context().CancelTimer(retries_[index].timer);
  if (std::exchange(slot.waits, 0) != 0) pool_->waiting_places().GiveBack(1);
}

void Batch::ArmSharedWaits() {
  Context& context = pool_->context();
  const TaskOptions& options = header_.options;
  const bool due = !delayed();
  {
    const Lock lock(mutex_);
    if (options.start_by) {
      deadline_timer_ = context.At(*options.start_by, [weak = weak_from_this()] {
        if (const auto batch = weak.lock()) batch->Expire();
      });
    }
    if (!due) delay_timer_ = context.At(*options.due, Unblocker(kDelay, 0, header_.count));
  }
  if (due) Unblock(kDelay, 0, header_.count);
}

absl::Status Batch::ResumeDependencies() {
  if (!dependencies_) return absl::OkStatus();
  SPOOL_RETURN_IF_ERROR(dependencies_->Resume());
  AwaitDependencies();
  return absl::OkStatus();
}

void Batch::AwaitDependencies() {
  dependencies_->NotifyWhenSettled([weak = weak_from_this()](const absl::Status& verdict) {
    const std::shared_ptr<Batch> batch = weak.lock();
    if (!batch) return;
    if (verdict.ok()) return batch->Unblock(kDependencies, 0, batch->header_.count);
    Lock lock(batch->mutex_);
    for (uint32_t index = 0; index < batch->header_.count; ++index) {
      if (batch->slots_[index].waits == 0) continue;
      batch->FinishUnstarted(index, TaskState::kCancelled, std::string(verdict.message()));
    }
    batch->Publish(std::move(lock));
  });
}

void Batch::LookForPlugin() {
  if (type_ != nullptr) return;
  type_ = pool_->context().FindType(header_.type).value_or(nullptr);
  if (type_ != nullptr) Unblock(kPlugin, 0, header_.count);
}

void Batch::Unblock(Waits waits, uint32_t first, uint32_t count) {
  std::vector<Queued> queued;
  Lock lock(mutex_);
  for (uint32_t index = first; index < first + count; ++index) {
    Slot& slot = slots_[index];
    if ((slot.waits & waits) == 0) continue;
    slot.waits &= ~waits;
    if (slot.waits != 0) continue;
    SetState(index, TaskState::kQueued);
    queued.push_back({.index = index, .queueing = ++slot.queueings});
  }
  lock.unlock();
  if (queued.empty()) return;

  pool_->waiting_places().GiveBack(queued.size());
  for (Queued& job : queued) {
    job.place = pool_->executor().Redeem(ticket_, Job(this, job.index), {header_.options.priority});
  }
  NotePlaces(queued);
}

std::function<void()> Batch::Unblocker(Waits waits, uint32_t first, uint32_t count) {
  return [weak = weak_from_this(), waits, first, count] {
    if (const auto batch = weak.lock()) batch->Unblock(waits, first, count);
  };
}

std::string Batch::DescribeWaits(uint32_t index) const {
  std::vector<std::string> things;
  const auto waits = [&](Waits bit) { return (slots_[index].waits & bit) != 0; };
  if (waits(kDelay)) things.emplace_back("its due time");
  if (waits(kBackoff)) things.emplace_back("the back-off before its next attempt");
  if (waits(kKey)) things.push_back("earlier tasks with the key " + Quoted(body_->KeyOf(index)));
  if (waits(kDependencies)) things.push_back(dependencies_->Describe());
  if (waits(kRate)) things.emplace_back("the pool's rate limit");
  if (waits(kPlugin)) things.push_back("a plugin that provides " + Quoted(header_.type));
  return absl::StrJoin(things, ", and ");
}

}  // namespace spool::server
