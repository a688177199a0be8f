#include <memory>

#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/values.h"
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

Table::Row ToRow(const v1::Schedule& schedule) {
  const v1::ScheduleSettings& settings = schedule.settings();
  return {
      schedule.name(),
      settings.pool(),
      settings.type(),
      settings.has_fixed_rate() ? "every " + FormatDuration(settings.fixed_rate())
                                : FormatDuration(settings.fixed_delay()) + " apart",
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
  command
      .Option("--fixed-rate", "DURATION", "From one start to the next",
              [&s](Text text) { *s.mutable_fixed_rate() = ParseProtoDuration(text); })
      .Option("--fixed-delay", "DURATION", "From the end of one run to the start of the next",
              [&s](Text text) { *s.mutable_fixed_delay() = ParseProtoDuration(text); })
      .Exclusive("--fixed-rate", "--fixed-delay")
      .Option("--delay", "DURATION", "Before the first run (default: none)",
              [&s](Text text) { *s.mutable_initial_delay() = ParseProtoDuration(text); })
      .Flag("--no-result", "Keeps each run's outcome and drops its result",
            [&s](bool on) { s.set_no_result(on); });
  command.Run([request, input, &s](Session& session) {
    if (s.period_case() == v1::ScheduleSettings::PERIOD_NOT_SET) {
      throw Failure(Exit::kUsage, "a schedule needs --fixed-rate or --fixed-delay");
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

}  // namespace

void AddScheduleCommands(Command& top) {
  const std::string examples = R"(Examples:
  spool schedule create beat default echo tick --fixed-rate 10s
  spool schedule create rest default sleep 1s --fixed-delay 1m --delay 5m)";
  Command schedule = top.Add("schedule", "Runs a task again and again", examples);
  AddCreate(schedule.Add("create", "Creates a schedule, whose runs never overlap", examples));
  AddList(schedule.Add("list", "Lists the schedules"));
  AddGet(schedule.Add("get", "Shows a schedule"));
  AddDelete(schedule.Add("delete", "Removes a schedule; a run under way goes on"));
}

}  // namespace spool::cli
