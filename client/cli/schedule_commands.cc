#include <chrono>
#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/values.h"
#include "proto/cron/cron.h"
#include "spool/admin.h"

namespace spool::cli {
namespace {

using Text = const std::string&;

template <typename Request>
std::shared_ptr<Request> ForSchedule(Command& command) {
  const auto request = std::make_shared<Request>();
  command.Argument("NAME", "The schedule's name", Name(*request->mutable_name()));
  return request;
}

std::string PeriodOf(const v1::ScheduleSettings& settings) {
  if (settings.has_fixed_rate()) return "every " + FormatDuration(settings.fixed_rate());
  if (settings.has_fixed_delay()) return FormatDuration(settings.fixed_delay()) + " apart";
  return absl::StrCat(settings.cron(), " (",
                      settings.time_zone().empty() ? "UTC" : settings.time_zone(), ")");
}

Table::Row ToRow(const v1::Schedule& schedule) {
  const v1::ScheduleSettings& settings = schedule.settings();
  return {
      schedule.name(),
      settings.pool(),
      settings.type(),
      PeriodOf(settings),
      schedule.stopped() ? "stopped" : FormatTime(schedule.next_run_time()),
      absl::StrCat(schedule.runs()),
      absl::StrCat(schedule.missed()),
      schedule.runs() == 0 ? "" : FormatEnum(v1::TaskState_descriptor(), schedule.last_state())};
}

void AddCreate(Command command) {
  const auto request = ForSchedule<v1::CreateScheduleRequest>(command);
  const auto input = std::make_shared<InputArgument>();
  v1::ScheduleSettings& s = *request->mutable_settings();
  command.Argument("POOL", "The pool to run on", Name(*s.mutable_pool()))
      .Argument("TYPE", "The task type", Name(*s.mutable_type()));
  input->AddTo(command);
  AddSettings(command, ScheduleSpellings(), s);
  command.Exclusive("--fixed-rate", "--fixed-delay")
      .Exclusive("--cron", "--fixed-rate")
      .Exclusive("--cron", "--fixed-delay")
      .Exclusive("--cron", "--delay")
      .Needs("--tz", "--cron");
  command.Run([request, input, &s](Session& session) {
    if (s.period_case() == v1::ScheduleSettings::PERIOD_NOT_SET) {
      throw Failure(Exit::kUsage, "a schedule needs --fixed-rate, --fixed-delay or --cron");
    }
    s.set_input(input->Read());
    Show(session, Must(session.Admin().CreateSchedule(*request)).schedule());
  });
}

void AddList(Command command) {
  command.Run([](Session& session) {
    ShowPages(
        session, v1::ListSchedulesRequest(), &client::Admin::ListSchedules,
        [](const auto& page) -> const auto& { return page.schedules(); },
        {"NAME", "POOL", "TYPE", "PERIOD", "NEXT RUN", "RUNS", "MISSED", "LAST OUTCOME"}, ToRow);
  });
}

void AddGet(Command command) {
  command.Run([request = ForSchedule<v1::GetScheduleRequest>(command)](Session& session) {
    Show(session, Must(session.Admin().GetSchedule(*request)).schedule());
  });
}

void AddDelete(Command command) {
  command.Run([request = ForSchedule<v1::DeleteScheduleRequest>(command)](Session& session) {
    Must(session.Admin().DeleteSchedule(*request));
  });
}

struct Preview {
  std::string cron;
  std::string time_zone;
  std::chrono::sys_time<std::chrono::microseconds> from =
      std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now());
  uint32_t count = 5;
};

void ShowPreview(const Session& session, const Preview& preview) {
  if (preview.cron.empty()) throw Failure(Exit::kUsage, "a preview needs --cron");
  const Cron cron = Must(Cron::Parse(preview.cron, preview.time_zone));
  const char* format = session.json ? "\"%Y-%m-%dT%H:%M:%SZ\"\n" : "%Y-%m-%dT%H:%M:%SZ\n";
  auto time = std::chrono::floor<std::chrono::seconds>(preview.from);
  for (uint32_t shown = 0; shown < preview.count; ++shown) {
    time = cron.Next(time);
    Print(absl::FormatTime(format, absl::FromUnixSeconds(time.time_since_epoch().count()),
                           absl::UTCTimeZone()));
  }
}

void AddPreview(Command command) {
  const auto preview = std::make_shared<Preview>();
  command.Option("--cron", "EXPR", "As for `schedule create`", Name(preview->cron))
      .Option("--tz", "ZONE", "Its IANA time zone (default: UTC)", Name(preview->time_zone))
      .Option("--from", "TIME", "Shows the runs after this time (default: now)",
              [preview](Text text) { preview->from = ParseTime(text); })
      .Option("--count", "N", "How many to show (default: 5)",
              [preview](Text text) { preview->count = ParseCount(text); });
  command.Run([preview](Session& session) { ShowPreview(session, *preview); });
}

}  // namespace

void AddScheduleCommands(Command& top) {
  const std::string examples = R"(Examples:
  spool schedule create beat default echo tick --fixed-rate 10s
  spool schedule create rest default sleep 1s --fixed-delay 1m --delay 5m
  spool schedule create report default echo --cron '30 6 * * MON-FRI' --tz Europe/Berlin)";
  Command schedule = top.Add("schedule", "Runs a task again and again", examples);
  AddCreate(schedule.Add("create", "Creates a schedule, whose runs never overlap", examples));
  AddList(schedule.Add("list", "Lists the schedules"));
  AddGet(schedule.Add("get", "Shows a schedule"));
  AddDelete(schedule.Add("delete", "Removes a schedule; a run under way goes on"));
  AddPreview(schedule.Add("preview", "Prints when a cron expression fires, in UTC; needs no daemon",
                          R"(Example:
  spool schedule preview --cron '30 1 * * *' --tz America/Los_Angeles --count 3)"));
}

}  // namespace spool::cli
