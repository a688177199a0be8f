#include <memory>

#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/text.h"
#include "client/cli/values.h"
#include "spool/admin.h"

namespace spool::cli {
namespace {

// A request that names a task, with the argument that fills it in.
template <typename Request>
std::shared_ptr<Request> ForTask(Command& command) {
  const auto request = std::make_shared<Request>();
  command.Argument("ID", "The task's id",
                   [request](const std::string& text) { request->set_id(ParseNumber(text)); });
  return request;
}

// Likewise for the tasks of a pool.
template <typename Request>
std::shared_ptr<Request> ForTasks(Command& command) {
  const auto request = std::make_shared<Request>();
  command.Argument("POOL", "The pool's name", Name(*request->mutable_pool()))
      .Option("--state", "STATE", "Only tasks in this state", [request](const std::string& text) {
        request->set_state(static_cast<v1::TaskState>(ParseEnum(v1::TaskState_descriptor(), text)));
      });
  return request;
}

void ShowTask(Session& session, v1::Task task) {
  if (session.json && task.output_state() == v1::OUTPUT_STATE_STORED) {
    task.set_output(Must(session.Admin().ReadOutput(task.id())));
    task.set_output_state(v1::OUTPUT_STATE_INLINE);
  }
  Show(session, task);
}

Table::Row ToRow(const v1::Task& task) {
  constexpr size_t kShown = 64;
  std::string note = task.error() + task.waiting_for() + task.output();
  if (task.overdue()) note = "(asked to stop)";
  if (task.output_state() == v1::OUTPUT_STATE_STORED)
    note = absl::StrCat("(", FormatSize(task.output_size()), ")");
  if (task.output_state() == v1::OUTPUT_STATE_RELEASED) note = "(released)";
  return {absl::StrCat(task.id()),
          task.type(),
          FormatEnum(v1::TaskState_descriptor(), task.state()),
          absl::StrCat(task.attempts()),
          FormatTime(task.submit_time()),
          Printable(note, kShown)};
}

void AddGet(Command command) {
  command.Run([request = ForTask<v1::GetTaskRequest>(command)](Session& session) {
    ShowTask(session, Must(session.Admin().GetTask(*request)).task());
  });
}

void AddWait(Command command) {
  const auto request = ForTask<v1::WaitTaskRequest>(command);
  const auto timeout = std::make_shared<client::Admin::Timeout>();
  command.Option("--timeout", "DURATION", "Gives up after this long, and leaves the task alone",
                 [timeout](const std::string& text) { *timeout = ParseDuration(text); });
  command.Run([request, timeout](Session& session) {
    auto answer = session.Admin().WaitTask(*request, *timeout);
    v1::Task task;
    if (absl::IsDeadlineExceeded(answer.status())) {
      // The time may have been too short to ask at all.
      v1::GetTaskRequest look;
      look.set_id(request->id());
      task = Must(session.Admin().GetTask(look)).task();
    } else {
      task = Must(std::move(answer)).task();
    }
    if (task.state() < v1::TASK_STATE_SUCCEEDED) {
      throw Failure(Exit::kFailed,
                    absl::StrCat("timed out: task ", task.id(), " is still ",
                                 FormatEnum(v1::TaskState_descriptor(), task.state())));
    }
    ShowTask(session, task);
    Must(client::StatusOf(task));
  });
}

void AddOutput(Command command) {
  command.Run([request = ForTask<v1::ReadOutputRequest>(command)](Session& session) {
    Print(Must(session.Admin().ReadOutput(request->id())));
  });
}

void AddCancel(Command command) {
  command.Run([request = ForTask<v1::CancelTaskRequest>(command)](Session& session) {
    Show(session, Must(session.Admin().CancelTask(*request)).task());
  });
}

void AddList(Command command) {
  command.Run([request = ForTasks<v1::ListTasksRequest>(command)](Session& session) {
    ShowPages(
        session, *request, &client::Admin::ListTasks,
        [](const auto& page) -> const auto& { return page.tasks(); },
        {"ID", "TYPE", "STATE", "ATTEMPTS", "SUBMITTED", "RESULT OR REASON"}, ToRow);
  });
}

void AddPurge(Command command) {
  command.Run([request = ForTasks<v1::PurgeTasksRequest>(command)](Session& session) {
    const v1::PurgeTasksResponse answer = Must(session.Admin().PurgeTasks(*request));
    if (session.json) return Show(session, answer);
    Tell(absl::StrCat("purged ", answer.purged(), answer.purged() == 1 ? " task" : " tasks"));
  });
}

}  // namespace

void AddTaskCommands(Command& top) {
  Command task = top.Add("task", "Looks at, waits for, cancels and purges tasks", R"(Examples:
  spool task wait 42 --timeout 30s && spool task output 42 > result
  spool task list default --state failed
  spool task purge default --state succeeded)");
  const std::string states = "States: " + Choices(v1::TaskState_descriptor());
  AddGet(task.Add("get", "Shows a task"));
  AddWait(task.Add("wait", "Waits until a task has finished, and shows it",
                   "The exit status is 1 unless the task succeeded."));
  AddOutput(task.Add("output", "Prints the bytes of a task's result"));
  AddCancel(task.Add("cancel", "Cancels a task, or asks it to stop if it is running"));
  AddList(task.Add("list", "Lists a pool's tasks, oldest first", states));
  AddPurge(task.Add("purge", "Forgets a pool's finished tasks and their results", states));
}

}  // namespace spool::cli
