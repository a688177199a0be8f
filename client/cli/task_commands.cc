#include <chrono>
#include <memory>

#include "absl/strings/str_cat.h"
#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/progress.h"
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

v1::TaskState ParseState(const std::string& text) {
  return static_cast<v1::TaskState>(ParseEnum(v1::TaskState_descriptor(), text));
}

// Likewise for the tasks of a pool.
template <typename Request>
std::shared_ptr<Request> ForTasks(Command& command) {
  const auto request = std::make_shared<Request>();
  command.Argument("POOL", "The pool's name", Name(*request->mutable_pool()))
      .Option("--state", "STATE", "Only tasks in this state",
              [request](const std::string& text) { request->set_state(ParseState(text)); });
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
  std::string note = task.waiting_for().empty() ? task.error() + task.output() : task.waiting_for();
  if (task.has_progress()) note = FormatProgress(task.progress());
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

// Gives the task as it is at its end, or when the time is up.
v1::Task Await(Session& session, const v1::WaitTaskRequest& request,
               client::Admin::Timeout timeout) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  TaskProgress progress(session);
  for (client::Admin::Timeout left = timeout; !left || left->count() > 0;) {
    const bool pause = progress.enabled() && (!left || left > TaskProgress::kInterval);
    auto answer = session.Admin().WaitTask(request, pause ? TaskProgress::kInterval : left);
    if (!absl::IsDeadlineExceeded(answer.status())) return Must(std::move(answer)).task();
    progress.Update(request.id());
    if (timeout) left = *timeout - (Clock::now() - start);
  }
  // The time may have been too short to ask at all.
  v1::GetTaskRequest look;
  look.set_id(request.id());
  return Must(session.Admin().GetTask(look)).task();
}

void AddWait(Command command) {
  const auto request = ForTask<v1::WaitTaskRequest>(command);
  const auto timeout = std::make_shared<client::Admin::Timeout>();
  command.Option("--timeout", "DURATION", "Gives up after this long, and leaves the task alone",
                 [timeout](const std::string& text) { *timeout = ParseDuration(text); });
  command.Run([request, timeout](Session& session) {
    const v1::Task task = Await(session, *request, *timeout);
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

void Retry(Session& session, v1::RetryTaskRequest request) {
  uint64_t count = 0;
  do {
    const v1::RetryTaskResponse page = Must(session.Admin().RetryTask(request));
    std::string lines;
    for (const v1::Replay& replay : page.replays()) {
      lines += (session.json ? ToJson(replay) : absl::StrCat(replay.id())) + '\n';
    }
    Print(lines);
    count += page.replays_size();
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  if (request.has_filter()) Tell(absl::StrCat("replayed ", count, count == 1 ? " task" : " tasks"));
}

void AddRetry(Command command) {
  const auto request = std::make_shared<v1::RetryTaskRequest>();
  const auto filter = std::make_shared<v1::RetryFilter>();
  command
      .OptionalArgument("ID", "The task's id",
                        [request](const std::string& text) { request->set_id(ParseNumber(text)); })
      .Option("--pool", "POOL", "In place of an id: this pool's failed and timed-out tasks",
              Name(*filter->mutable_pool()))
      .RepeatedOption("--state", "STATE", "Those in this final state instead",
                      [filter](const std::string& text) { filter->add_states(ParseState(text)); })
      .Option("--type", "TYPE", "Only those of this type", Name(*filter->mutable_type()))
      .Option("--error", "TEXT", "Only those whose error contains this",
              Name(*filter->mutable_error_contains()))
      .Exclusive("--pool", "ID");
  for (const char* option : {"--state", "--type", "--error"}) command.Needs(option, "--pool");
  command.Run([request, filter](Session& session) {
    if (!filter->pool().empty()) {
      *request->mutable_filter() = *filter;
    } else if (!request->has_id()) {
      throw Failure(Exit::kUsage, "give a task's id, or --pool for all of a pool's failed tasks");
    }
    Retry(session, *request);
  });
}

void ShowChanges(const Session& session, const v1::WatchTasksResponse& news, Table& table) {
  std::string lines;
  for (const v1::TaskChange& change : news.changes()) {
    if (session.json) {
      lines += ToJson(change) + '\n';
    } else {
      table.Add({FormatTime(change.time()), absl::StrCat(change.id()), change.type(),
                 FormatEnum(v1::TaskState_descriptor(), change.state()), change.error()});
    }
  }
  Print(lines);
  table.Flush();
  if (news.missed() == 0) return;
  Tell(absl::StrCat("missed ", news.missed(),
                    " changes here, which came faster than they were read"));
}

void AddWatch(Command command) {
  const auto request = std::make_shared<v1::WatchTasksRequest>();
  command.Argument("POOL", "The pool's name", Name(*request->mutable_pool()));
  command.Run([request](Session& session) {
    Table table;
    bool watching = false;
    Must(session.Admin().WatchTasks(*request, [&](const v1::WatchTasksResponse& news) {
      if (!std::exchange(watching, true)) Tell("watching pool " + request->pool());
      ShowChanges(session, news, table);
      return true;
    }));
    Tell("pool " + request->pool() + " has terminated");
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
  Command task = top.Add("task", "Looks at, waits for, cancels and replays tasks", R"(Examples:
  spool task wait 42 --timeout 30s && spool task output 42 > result
  spool task list default --state failed
  spool task purge default --state succeeded)");
  const std::string states = "States: " + Choices(v1::TaskState_descriptor());
  AddGet(task.Add("get", "Shows a task"));
  AddWait(task.Add("wait", "Waits until a task has finished, and shows it",
                   "The exit status is 1 unless the task succeeded."));
  AddOutput(task.Add("output", "Prints the bytes of a task's result"));
  AddCancel(task.Add("cancel", "Cancels a task, or asks it to stop if it is running"));
  AddRetry(task.Add("retry", "Submits tasks that did not succeed again, and prints the new ids",
                    R"(A task is replayed once, so a repeat is safe.

Examples:
  spool task retry 42
  spool task retry --pool mail --type send --error 'connection refused')"));
  AddWatch(task.Add("watch", "Prints each change of state of a pool's tasks, until it terminates"));
  AddList(task.Add("list", "Lists a pool's tasks, oldest first", states));
  AddPurge(task.Add("purge", "Forgets a pool's finished tasks and their results", states));
}

}  // namespace spool::cli
