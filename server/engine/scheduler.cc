#include "server/engine/scheduler.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/engine/limits.h"
#include "server/engine/refusal.h"
#include "server/engine/submission.h"
#include "server/status_macros.h"
#include "spdlog/spdlog.h"

namespace spool::server {

namespace {

absl::Status NoSchedule(const std::string& name) {
  return absl::NotFoundError("there is no schedule " + Quoted(name));
}

}  // namespace

NextRun PlanNextRun(const ScheduleSettings& settings, WallTime due, WallTime submitted,
                    WallTime finished) {
  if (settings.repeat == Repeat::kFixedDelay) {
    // Later than `due` even if the time of day was set back, since it is part of a request id.
    return {.due = std::max(finished, due) + settings.period};
  }
  // A late run stands for all the times before it began. Of those that passed while it ran, the
  // last is made up at once.
  const auto periods_until = [&](WallTime time) { return (time - due) / settings.period; };
  const int64_t periods =
      std::max({int64_t{1}, periods_until(submitted) + 1, periods_until(finished)});
  return {.due = due + periods * settings.period, .missed = static_cast<uint64_t>(periods - 1)};
}

class Scheduler::RunObserver final : public SubmissionObserver {
 public:
  RunObserver(Scheduler& scheduler, const std::shared_ptr<Schedule>& schedule)
      : scheduler_(scheduler), schedule_(schedule), submitted_(scheduler.context_.Now()) {}

  bool WantsOutcomes() const override { return true; }
  void OnAccepted(const BatchHeader& /*batch*/) override {}
  void OnRefused(uint32_t /*index*/, uint32_t /*count*/, const absl::Status& why) override {
    // A run that the drain kept out is still due at the next start.
    if (ReasonOf(why) != Reason::kDraining) OnLost(why);
  }
  void OnOutcomes(const BatchHeader& batch, const OutcomeBlock& block) override {
    Finish(batch.first_id, block.outcomes.front().state);
  }
  void OnLost(const absl::Status& why) override {
    spdlog::debug("a scheduled run was missed: {}", std::string(why.message()));
    Finish(0, std::nullopt);
  }

 private:
  void Finish(TaskId id, std::optional<TaskState> state) {
    if (const auto schedule = schedule_.lock())
      scheduler_.Finished(schedule, submitted_, id, state);
  }

  Scheduler& scheduler_;
  const std::weak_ptr<Schedule> schedule_;
  const WallTime submitted_;
};

void Scheduler::Restore(ScheduleInfo schedule) {
  const auto pool = pools_.Find(schedule.settings.pool);
  const std::lock_guard lock(mutex_);
  if (schedule.next_run && !(pool.ok() && (*pool)->accepting())) {
    schedule.next_run.reset();  // The daemon died between the pool's shutdown and StopAll.
    Save(schedule);
  }
  Start(std::move(schedule));
}

absl::StatusOr<ScheduleInfo> Scheduler::Get(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto entry = schedules_.find(name);
  if (entry == schedules_.end()) return NoSchedule(name);
  return entry->second->info;
}

std::vector<std::string> Scheduler::NamesAfter(const std::string& name, size_t limit) const {
  std::vector<std::string> names;
  const std::lock_guard lock(mutex_);
  for (auto entry = schedules_.upper_bound(name); entry != schedules_.end() && names.size() < limit;
       ++entry) {
    names.push_back(entry->first);
  }
  return names;
}

absl::Status Scheduler::Check(const std::string& name, const ScheduleSettings& settings) const {
  absl::Status status = CheckName("schedule", name);
  if (settings.period < std::chrono::milliseconds(1)) {
    status.Update(
        Refuse(Reason::kInvalid, "a schedule needs a fixed rate or a fixed delay of 1ms or more"));
  }
  status.Update(CheckDuration("a schedule's period", settings.period));
  status.Update(CheckDuration("initial_delay", settings.initial_delay));
  if (settings.input.size() > kMaxScheduleInputBytes) {
    status.Update(Refuse(Reason::kTooLarge, absl::StrCat("a schedule's input may be at most ",
                                                         kMaxScheduleInputBytes / kMiB, " MiB")));
  }
  status.Update(context_.CheckNotDraining());
  const auto pool = pools_.Find(settings.pool);
  status.Update(pool.status());
  if (pool.ok() && !(*pool)->accepting()) status.Update((*pool)->ShutDownError());
  status.Update(context_.FindType(settings.type).status());
  return status;
}

absl::StatusOr<ScheduleInfo> Scheduler::Create(const std::string& name, ScheduleSettings settings) {
  const std::lock_guard change(change_mutex_);
  SPOOL_RETURN_IF_ERROR(Check(name, settings));
  if (auto existing = Get(name); existing.ok() && existing->next_run) {
    if (existing->settings == settings) return existing;
    return absl::AlreadyExistsError("schedule " + Quoted(name) +
                                    " exists with other settings: delete it first");
  }
  {
    const std::lock_guard lock(mutex_);
    if (const auto stopped = schedules_.find(name); stopped != schedules_.end()) {
      stopped->second->deleted = true;  // Its last run must not be saved over the new schedule.
    } else if (schedules_.size() >= kMaxSchedules) {
      return Refuse(Reason::kTooLarge, absl::StrCat("there may be at most ", kMaxSchedules,
                                                    " schedules: delete some"));
    }
  }
  const WallTime first_run = context_.Now() + settings.initial_delay;
  ScheduleInfo info{.name = name, .settings = std::move(settings), .next_run = first_run};
  SPOOL_RETURN_IF_ERROR(context_.recorder(Storage::kDisk).Commit([&](StoreWriter& writer) {
    writer.PutSchedule(info);
  }));
  const std::lock_guard lock(mutex_);
  Start(info);
  return info;
}

absl::Status Scheduler::Delete(const std::string& name) {
  SPOOL_RETURN_IF_ERROR(Get(name).status());
  return DeleteIf([&](const ScheduleInfo& info) { return info.name == name; });
}

absl::Status Scheduler::DeleteAll(const std::string& pool) {
  return DeleteIf([&](const ScheduleInfo& info) { return info.settings.pool == pool; });
}

absl::Status Scheduler::DeleteIf(const std::function<bool(const ScheduleInfo&)>& matches) {
  const std::lock_guard change(change_mutex_);
  std::vector<ScheduleInfo> doomed;
  std::unique_lock lock(mutex_);
  for (const auto& [name, schedule] : schedules_) {
    if (!matches(schedule->info)) continue;
    schedule->deleted = true;
    context_.CancelTimer(schedule->timer);
    doomed.push_back(schedule->info);
  }
  lock.unlock();
  absl::Status status = context_.recorder(Storage::kDisk).Commit([&](StoreWriter& writer) {
    for (const ScheduleInfo& info : doomed) writer.EraseSchedule(info.name);
  });
  lock.lock();
  for (ScheduleInfo& info : doomed) {
    schedules_.erase(info.name);
    if (!status.ok()) Start(std::move(info));
  }
  return status;
}

void Scheduler::StopAll(const std::string& pool) {
  const std::lock_guard change(change_mutex_);
  const std::lock_guard lock(mutex_);
  for (const auto& [name, schedule] : schedules_) {
    if (schedule->info.settings.pool != pool || !schedule->info.next_run) continue;
    context_.CancelTimer(schedule->timer);
    schedule->info.next_run.reset();
    Save(schedule->info);
  }
}

void Scheduler::Start(ScheduleInfo info) {
  const auto schedule = std::make_shared<Schedule>(Schedule{.info = std::move(info)});
  schedules_[schedule->info.name] = schedule;
  Arm(schedule);
}

void Scheduler::Arm(const std::shared_ptr<Schedule>& schedule) {
  if (!schedule->info.next_run) return;
  schedule->timer = context_.At(*schedule->info.next_run,
                                [this, &context = context_, weak = std::weak_ptr(schedule)] {
                                  context.Post([this, weak] {
                                    if (const auto due = weak.lock()) Submit(due);
                                  });
                                });
}

void Scheduler::Submit(const std::shared_ptr<Schedule>& schedule) {
  std::unique_lock lock(mutex_);
  const ScheduleInfo& info = schedule->info;
  if (schedule->deleted || !info.next_run) return;
  const auto submission = std::make_shared<Submission>(
      pools_,
      SubmitSpec{.pool = info.settings.pool,
                 .type = info.settings.type,
                 .inputs = Inputs(info.settings.input),
                 .no_result = info.settings.no_result,
                 .request_id = absl::StrCat("schedule/", info.name, "/",
                                            info.next_run->time_since_epoch().count())},
      std::make_shared<RunObserver>(*this, schedule));
  schedule->run = submission;
  lock.unlock();
  submission->Start();
}

void Scheduler::Finished(const std::shared_ptr<Schedule>& schedule, WallTime submitted, TaskId id,
                         std::optional<TaskState> state) {
  const std::lock_guard lock(mutex_);
  schedule->run = nullptr;
  if (schedule->deleted) return;
  ScheduleInfo& info = schedule->info;
  if (state) {
    ++info.runs;
    info.last_task_id = id;
    info.last_state = state;
  } else {
    ++info.missed;
  }
  if (info.next_run) {
    const NextRun next = PlanNextRun(info.settings, *info.next_run, submitted, context_.Now());
    info.next_run = next.due;
    info.missed += next.missed;
  }
  Save(info);
  Arm(schedule);
}

// It goes out no later than the next task of a disk pool, which is all that recovery needs.
void Scheduler::Save(const ScheduleInfo& info) {
  context_.recorder(Storage::kDisk).Post([info](StoreWriter& writer) { writer.PutSchedule(info); });
}

}  // namespace spool::server
