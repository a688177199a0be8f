#include <unistd.h>

#include <memory>
#include <stdexcept>
#include <vector>

#include "absl/strings/str_split.h"
#include "client/cli/commands.h"
#include "client/cli/interrupt.h"
#include "client/cli/items.h"
#include "client/cli/output.h"
#include "client/cli/progress.h"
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

// On a terminal, returns once the task has finished.
void ShowProgress(Session& session, client::TaskFuture& future) {
  TaskProgress progress(session);
  while (progress.enabled() && !future.WaitFor(TaskProgress::kInterval)) {
    if (const absl::StatusOr<uint64_t> id = future.Id(); id.ok()) progress.Update(*id);
  }
}

void AddIds(const std::string& text, std::vector<uint64_t>& ids) {
  // An empty list is more likely a submission that failed than a wish to wait for nothing.
  const std::vector<std::string> words =
      absl::StrSplit(text, absl::ByAnyChar(", \r\n"), absl::SkipEmpty());
  if (words.empty()) throw std::invalid_argument("a task's id, or a list of them");
  for (const std::string& word : words) ids.push_back(ParseNumber(word));
}

void Run(Session& session, const SubmitArguments& arguments) {
  const TaskArguments& task = arguments.task;
  const std::string input = arguments.input.Read();
  const CancelOnInterrupt interrupt(session);
  client::TaskFuture future =
      session.Client().Submit(task.pool, task.type, input, task.options, task.key);
  ShowProgress(session, future);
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
  client::TaskFuture future =
      session.Client().Submit(task.pool, task.type, input, task.options, task.key);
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
      .Option("--start-within", "DURATION", "Times out unless it starts this soon from now",
              [this](const std::string& text) { options.start_within = ParseDuration(text); })
      .Option("--start-by", "TIME", "Times out unless it starts by this time",
              [this](const std::string& text) { options.start_by = ParseTime(text); })
      .Exclusive("--start-within", "--start-by")
      .Option("--timeout", "DURATION|none", "For each attempt (default: the pool's)",
              [this](const std::string& text) { options.timeout = ParseTimeout(text); })
      .Option("--retries", "N", "Attempts after the first, if it fails (default: the pool's)",
              [this](const std::string& text) { options.retries = ParseCount(text); })
      .Option("--backoff", "DURATION", "Before the first retry; doubles (default: the pool's)",
              [this](const std::string& text) { options.backoff = ParseDuration(text); })
      .Option("--priority", "N", "Higher priorities start first (default: 0)",
              [this](const std::string& text) { options.priority = ParsePriority(text); })
      .Option("--key", "KEY", "A pool's tasks of one key run one at a time, in order", Name(key))
      .RepeatedOption("--after", "ID[,ID]", "Starts once that task has succeeded",
                      [this](const std::string& text) { AddIds(text, options.after); })
      .Flag("--any-outcome", "Starts however those tasks ended", options.after_any_outcome)
      .Flag("--append-results", "Appends those tasks' results to the input", options.append_results)
      .Needs("--any-outcome", "--after")
      .Needs("--append-results", "--after")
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
  spool run default command -- convert /in/a.png /out/a.jpg
  spool run default echo -- --starts-with-a-dash)"),
      Run);
  Add(top.Add("submit", "Submits one task and prints its id", R"(Examples:
  id=$(spool submit default sleep 5s) && spool task wait "$id"
  spool submit default echo hello --delay 10m --request-id greeting-1
  spool submit default sha256 --after "$id" --append-results --retries 3 --timeout 1m)"),
      Submit);
}

}  // namespace spool::cli
