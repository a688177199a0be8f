#include "server/rpc/schedule_messages.h"

#include "server/rpc/messages.h"

namespace spool::server {

ScheduleSettings FromProto(const v1::ScheduleSettings& settings) {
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

void ToProto(const ScheduleInfo& schedule, v1::Schedule& out) {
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

}  // namespace spool::server
