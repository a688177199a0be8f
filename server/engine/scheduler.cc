#include "server/engine/scheduler.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/engine/limits.h"
#include "server/engine/refusal.h"
#include "server/engine/submission.h"
#include "server/status_macros.h"
#include "spdlog/spdlog.h"

namespace spool::server {

namespace {

// Timers do not follow the time of day when it is set, or through a suspend, so long ones look
// again.
constexpr std::chrono::minutes kLongestTimer{1};

absl::Status NoSchedule(const std::string& name) {
  return absl::NotFoundError("there is no schedule " + Quoted(name));
}

}  // namespace

absl::StatusOr<Recurrence> CheckSchedule(const std::string& name,
                                         const ScheduleSettings& settings) {
  absl::Status status = CheckName("schedule", name);
  status.Update(server::Check(settings.attempts));
  status.Update(CheckKey(settings.key));
  if (settings.input.size() > kMaxScheduleInputBytes) {
    status.Update(Refuse(Reason::kTooLarge, absl::StrCat("a schedule's input may be at most ",
                                                         kMaxScheduleInputBytes / kMiB, " MiB")));
  }
  SPOOL_RETURN_IF_ERROR(status);
  return Recurrence::Of(settings);
}

void Redeclare(ScheduleInfo& schedule, const ScheduleSettings& settings,
               const Recurrence& recurrence, WallTime now) {
  const auto timing = [](const ScheduleSettings& of) {
    return std::tie(of.repeat, of.period, of.initial_delay, of.cron, of.time_zone);
  };
  if (!schedule.next_run ||
      (*schedule.next_run > now && timing(schedule.settings) != timing(settings))) {
    schedule.next_run = recurrence.First(now);
  }
  schedule.settings = settings;
  schedule.declared = true;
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
    const Outcome& outcome = block.outcomes.front();
    // A run that had ended before a crash does not stand for the times that were missed since.
    Finish(outcome.finished < submitted_ ? batch.submitted : submitted_, batch.first_id,
           outcome.state);
  }
  void OnLost(const absl::Status& why) override {
    spdlog::debug("a scheduled run was missed: {}", std::string(why.message()));
    Finish(submitted_, 0, std::nullopt);
  }

 private:
  void Finish(WallTime submitted, TaskId id, std::optional<TaskState> state) {
    if (const auto schedule = schedule_.lock()) scheduler_.Finished(schedule, submitted, id, state);
  }

  Scheduler& scheduler_;
  const std::weak_ptr<Schedule> schedule_;
  const WallTime submitted_;
};

absl::Status Scheduler::Restore(ScheduleInfo schedule) {
  absl::StatusOr<Recurrence> recurrence = Recurrence::Of(schedule.settings);
  if (!recurrence.ok()) {
    return absl::FailedPreconditionError(
        absl::StrCat("the stored schedule ", schedule.name,
                     " cannot run here: ", recurrence.status().message()));
  }
  const auto pool = pools_.Find(schedule.settings.pool);
  const std::lock_guard lock(mutex_);
  if (schedule.next_run && !(pool.ok() && (*pool)->accepting())) {
    schedule.next_run.reset();  // The daemon died between the pool's shutdown and StopAll.
    Save(schedule);
  }
  Start(std::move(schedule), *std::move(recurrence));
  return absl::OkStatus();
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

absl::Status Scheduler::CheckCanRun(const ScheduleSettings& settings) const {
  absl::Status status = context_.CheckNotDraining();
  const auto pool = pools_.Find(settings.pool);
  status.Update(pool.status());
  if (pool.ok() && !(*pool)->accepting()) status.Update((*pool)->ShutDownError());
  status.Update(context_.FindType(settings.type).status());
  return status;
}

absl::StatusOr<ScheduleInfo> Scheduler::Create(const std::string& name, ScheduleSettings settings) {
  const std::lock_guard change(change_mutex_);
  SPOOL_ASSIGN_OR_RETURN(Recurrence recurrence, CheckSchedule(name, settings));
  SPOOL_RETURN_IF_ERROR(CheckCanRun(settings));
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
  const WallTime first_run = recurrence.First(context_.Now());
  ScheduleInfo info{.name = name, .settings = std::move(settings), .next_run = first_run};
  SPOOL_RETURN_IF_ERROR(context_.recorder(Storage::kDisk).Commit([&](StoreWriter& writer) {
    writer.PutSchedule(info);
  }));
  const std::lock_guard lock(mutex_);
  Start(info, std::move(recurrence));
  return info;
}

absl::Status Scheduler::Declare(const std::string& name, const ScheduleSettings& settings) {
  const std::lock_guard change(change_mutex_);
  SPOOL_ASSIGN_OR_RETURN(Recurrence recurrence, CheckSchedule(name, settings));
  SPOOL_ASSIGN_OR_RETURN(const auto pool, pools_.Find(settings.pool));
  std::unique_lock lock(mutex_);
  const auto entry = schedules_.find(name);
  const std::shared_ptr<Schedule> old = entry == schedules_.end() ? nullptr : entry->second;
  ScheduleInfo info = old ? old->info : ScheduleInfo{.name = name};
  if (info.declared && info.next_run && info.settings == settings) return absl::OkStatus();
  Redeclare(info, settings, recurrence, context_.Now());
  if (!pool->accepting()) info.next_run.reset();
  Save(info);
  if (old && old->run) {
    // The end of that run plans the next.
    old->info = std::move(info);
    old->recurrence = std::move(recurrence);
  } else {
    // A timer that has fired already cannot be cancelled, but finds its schedule deleted.
    if (old) {
      old->deleted = true;
      context_.CancelTimer(old->timer);
    }
    Start(std::move(info), std::move(recurrence));
  }
  lock.unlock();
  return context_.recorder(Storage::kDisk).Commit([](StoreWriter&) {});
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
  std::vector<std::shared_ptr<Schedule>> doomed;
  std::unique_lock lock(mutex_);
  for (const auto& [name, schedule] : schedules_) {
    if (!matches(schedule->info)) continue;
    schedule->deleted = true;
    context_.CancelTimer(schedule->timer);
    doomed.push_back(schedule);
  }
  lock.unlock();
  absl::Status status = context_.recorder(Storage::kDisk).Commit([&](StoreWriter& writer) {
    for (const auto& schedule : doomed) writer.EraseSchedule(schedule->info.name);
  });
  lock.lock();
  for (const auto& schedule : doomed) {
    schedules_.erase(schedule->info.name);
    if (!status.ok()) Start(schedule->info, schedule->recurrence);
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

void Scheduler::Start(ScheduleInfo info, Recurrence recurrence) {
  const auto schedule =
      std::make_shared<Schedule>(Schedule{std::move(info), std::move(recurrence)});
  schedules_[schedule->info.name] = schedule;
  Arm(schedule);
}

void Scheduler::Arm(const std::shared_ptr<Schedule>& schedule) {
  if (!schedule->info.next_run) return;
  const WallTime wake = std::min(*schedule->info.next_run, context_.Now() + kLongestTimer);
  schedule->timer = context_.At(wake, [this, &context = context_, weak = std::weak_ptr(schedule)] {
    context.Post([this, weak] {
      if (const auto due = weak.lock()) Submit(due);
    });
  });
}

void Scheduler::Submit(const std::shared_ptr<Schedule>& schedule) {
  std::unique_lock lock(mutex_);
  const ScheduleInfo& info = schedule->info;
  if (schedule->deleted || !info.next_run) return;
  if (*info.next_run > context_.Now()) return Arm(schedule);
  const auto submission = std::make_shared<Submission>(
      pools_,
      SubmitSpec{.pool = info.settings.pool,
                 .type = info.settings.type,
                 .body = {Inputs(info.settings.input), Inputs(info.settings.key)},
                 .attempts = info.settings.attempts,
                 .priority = info.settings.priority,
                 .no_result = info.settings.no_result,
                 .request_id = absl::StrCat("spool/schedule/", info.name, "/",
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
    const auto next = schedule->recurrence.After(*info.next_run, submitted, context_.Now());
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
