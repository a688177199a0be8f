#include <unistd.h>

#include <memory>

#include "client/cli/commands.h"
#include "client/cli/interrupt.h"
#include "client/cli/items.h"
#include "client/cli/output.h"
#include "client/cli/values.h"
#include "spool/admin.h"

namespace spool::cli {
namespace {

struct SubmitArguments {
  TaskArguments task;
  InputArgument input;
};

// All that the daemon has on the task, unless its retention is so short that it has forgotten it.
v1::Task Describe(Session& session, v1::Task known) {
  v1::GetTaskRequest request;
  request.set_id(known.id());
  auto answer = session.Admin().GetTask(request);
  if (absl::IsNotFound(answer.status())) return known;
  return Must(std::move(answer)).task();
}

void Run(Session& session, const SubmitArguments& arguments) {
  const TaskArguments& task = arguments.task;
  const std::string input = arguments.input.Read();
  const CancelOnInterrupt interrupt(session);
  client::TaskFuture future = session.Client().Submit(task.pool, task.type, input, task.options);
  const absl::StatusOr<std::string_view> result = future.Get();
  if (interrupt.interrupted()) return;
  if (!session.json) {
    Print(Must(result));
  } else if (future.Id().ok()) {
    v1::Task described = Describe(session, future.Outcome());
    if (result.ok() && !task.options.no_result) {
      described.set_output(std::string(*result));
      described.set_output_state(v1::OUTPUT_STATE_INLINE);
    }
    Show(session, described);
  }
  Must(result);
  future.Release();
}

void Submit(Session& session, const SubmitArguments& arguments) {
  TaskArguments task = arguments.task;
  task.options.detach = true;
  const std::string input = arguments.input.Read();
  client::TaskFuture future = session.Client().Submit(task.pool, task.type, input, task.options);
  const uint64_t id = Must(future.Id());
  if (session.json) return Show(session, Describe(session, future.Outcome()));
  Print(std::to_string(id) + '\n');
}

void Add(Command command, void (*action)(Session&, const SubmitArguments&)) {
  const auto arguments = std::make_shared<SubmitArguments>();
  arguments->task.AddTo(command);
  arguments->input.AddTo(command);
  command.Flag("--wait-for-room", "Waits while the pool is full, whatever its policy",
               arguments->task.options.wait_for_room);
  command.Run([arguments, action](Session& session) { action(session, *arguments); });
}

}  // namespace

void TaskArguments::AddTo(Command& command) {
  command.Argument("POOL", "The pool to run on; see `spool pool list`", Name(pool))
      .Argument("TYPE", "The task type; see `spool plugin list`", Name(type))
      .Option("--delay", "DURATION", "Starts no sooner than this from now",
              [this](const std::string& text) { options.delay = ParseDuration(text); })
      .Option("--at", "TIME", "Starts no sooner than this time",
              [this](const std::string& text) { options.at = ParseTime(text); })
      .Exclusive("--delay", "--at")
      .Option("--request-id", "ID", "Makes a repeat safe: it gets the first one's task",
              Name(options.request_id))
      .Flag("--no-result", "Keeps the outcome and drops the result", options.no_result);
}

void InputArgument::AddTo(Command& command) {
  command.OptionalArgument("INPUT", "The input itself, or - to read it from stdin (default: empty)",
                           [this](const std::string& given) { text = given; });
}

std::string InputArgument::Read() const {
  return text == "-" ? Must(ReadInput(STDIN_FILENO, "stdin")) : text;
}

void AddSubmitCommands(Command& top) {
  Add(top.Add("run", "Runs one task and prints its result",
              R"(The result's bytes go to stdout unchanged. Ctrl-C cancels the task.

Examples:
  spool run default sha256 hello
  spool run default gzip - < notes.txt > notes.txt.gz
  spool run default echo -- --starts-with-a-dash)"),
      Run);
  Add(top.Add("submit", "Submits one task and prints its id", R"(Examples:
  id=$(spool submit default sleep 5s) && spool task wait "$id"
  spool submit default echo hello --delay 10m --request-id greeting-1)"),
      Submit);
}

}  // namespace spool::cli
