#include <memory>
#include <string>
#include <vector>

#include "server/rpc/calls.h"
#include "server/rpc/messages.h"
#include "server/rpc/services.h"
#include "spool/v1/schedule.grpc.pb.h"

namespace spool::server {

namespace {

ScheduleSettings SettingsOf(const v1::ScheduleSettings& settings) {
  const bool fixed_delay = settings.has_fixed_delay();
  const Repeat fixed = fixed_delay ? Repeat::kFixedDelay : Repeat::kFixedRate;
  return {.pool = settings.pool(),
          .type = settings.type(),
          .input = settings.input(),
          .repeat = settings.has_cron() ? Repeat::kCron : fixed,
          .period = FromProto(fixed_delay ? settings.fixed_delay() : settings.fixed_rate()),
          .initial_delay = FromProto(settings.initial_delay()),
          .cron = settings.cron(),
          .time_zone = settings.time_zone(),
          .attempts = AttemptOptionsOf(settings),
          .priority = settings.priority(),
          .key = settings.key(),
          .no_result = settings.no_result()};
}

void Fill(const ScheduleInfo& schedule, v1::Schedule& out) {
  out.set_name(schedule.name);
  out.set_stopped(!schedule.next_run);
  if (schedule.next_run) ToProto(*schedule.next_run, *out.mutable_next_run_time());
  out.set_runs(schedule.runs);
  out.set_missed(schedule.missed);
  out.set_last_task_id(schedule.last_task_id);
  if (schedule.last_state) out.set_last_state(ToProto(*schedule.last_state));

  const ScheduleSettings& given = schedule.settings;
  v1::ScheduleSettings& settings = *out.mutable_settings();
  settings.set_pool(given.pool);
  settings.set_type(given.type);
  settings.set_input(given.input);
  if (given.repeat == Repeat::kCron) {
    settings.set_cron(given.cron);
    settings.set_time_zone(given.time_zone);
  } else {
    ToProto(given.period, given.repeat == Repeat::kFixedDelay ? *settings.mutable_fixed_delay()
                                                              : *settings.mutable_fixed_rate());
    ToProto(given.initial_delay, *settings.mutable_initial_delay());
  }
  if (given.attempts.timeout) ToProto(*given.attempts.timeout, *settings.mutable_timeout());
  if (given.attempts.retries) settings.set_retries(*given.attempts.retries);
  if (given.attempts.backoff) ToProto(*given.attempts.backoff, *settings.mutable_backoff());
  settings.set_priority(given.priority);
  settings.set_key(given.key);
  settings.set_no_result(given.no_result);
}

template <typename Response>
absl::Status Show(const absl::StatusOr<ScheduleInfo>& schedule, Response* response) {
  if (schedule.ok()) Fill(*schedule, *response->mutable_schedule());
  return schedule.status();
}

class ScheduleService final : public v1::ScheduleService::CallbackService {
 public:
  explicit ScheduleService(Backend& backend)
      : schedules_(backend.engine.schedules()), changes_(backend.changes) {}

  UnaryReactor* CreateSchedule(CallContext* context, const v1::CreateScheduleRequest* request,
                               v1::CreateScheduleResponse* response) override {
    return AnswerOn(changes_, context, [=, this] {
      return Show(schedules_.Create(request->name(), SettingsOf(request->settings())), response);
    });
  }

  UnaryReactor* GetSchedule(CallContext* context, const v1::GetScheduleRequest* request,
                            v1::GetScheduleResponse* response) override {
    return AnswerNow(context, [&] { return Show(schedules_.Get(request->name()), response); });
  }

  UnaryReactor* ListSchedules(CallContext* context, const v1::ListSchedulesRequest* request,
                              v1::ListSchedulesResponse* response) override {
    return AnswerNow(context, [&] {
      const size_t size = PageSize(request->page_size());
      const std::vector<std::string> names = schedules_.NamesAfter(request->page_token(), size + 1);
      size_t bytes = 0;
      for (size_t i = 0; i < names.size(); ++i) {
        if (i == size || bytes > kMaxPageBytes - kMaxScheduleInputBytes) {
          response->set_next_page_token(names[i - 1]);
          break;
        }
        const auto schedule = schedules_.Get(names[i]);
        if (!schedule.ok()) continue;  // Deleted just now.
        Fill(*schedule, *response->add_schedules());
        bytes += response->schedules().rbegin()->ByteSizeLong();
      }
      return absl::OkStatus();
    });
  }

  UnaryReactor* DeleteSchedule(CallContext* context, const v1::DeleteScheduleRequest* request,
                               v1::DeleteScheduleResponse* /*response*/) override {
    return AnswerOn(changes_, context, [=, this] { return schedules_.Delete(request->name()); });
  }

 private:
  Scheduler& schedules_;
  ExecutorService& changes_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeScheduleService(Backend& backend) {
  return std::make_unique<ScheduleService>(backend);
}

}  // namespace spool::server
