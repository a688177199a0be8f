#include "server/plugins/host.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <new>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "server/plugins/plugin_text.h"
#include "server/plugins/process/run_program.h"
#include "server/plugins/task_note.h"
#include "spdlog/spdlog.h"
#include "spool/fork_join_pool.h"

// Lives on the stack of the thread that runs the task. The plugin writes straight into the engine's
// string, so a result costs one copy and at most one allocation.
struct spool_task {  // NOLINT(readability-identifier-naming)
  const spool::server::PluginTaskType& type;
  const spool::server::Invocation& invocation;
  std::string& output;
  const spool::server::TaskIdentity* noted = spool::server::TaskNote::Current();
  const spool::StopToken stop = invocation.stop;
  const bool may_fork = spool::ForkJoinPool::Current() != nullptr;
  spool::server::Verdict verdict = spool::server::Verdict::kSucceeded;
  // Any of the task's forks may set these; the joins that end them publish them.
  std::atomic<bool> saw_stop = false;
  std::atomic<bool> forked_too_deep = false;
};

namespace spool::server {
namespace {

// How many ranges a loop with no grain is cut into: enough to balance the workers of a large pool,
// and to notice a stop request on any pool.
constexpr uint64_t kDefaultRanges = 256;

void FailSetup(spool_setup* setup, spool_bytes message) noexcept {
  setup->failure = ToText(message);
}

int32_t Setting(spool_setup* setup, spool_bytes plugin, spool_bytes key,
                spool_bytes* value) noexcept {
  const auto& [table_name, key_name] = *setup->asked.emplace(View(plugin), View(key)).first;
  const auto table = setup->settings.find(table_name);
  if (table == setup->settings.end() || !table->second.contains(key_name)) return false;
  const std::string& text = table->second.at(key_name);
  *value = {text.c_str(), text.size()};
  return true;
}

void FailWith(spool_task& task, Verdict verdict, std::string message) {
  if (task.verdict != Verdict::kSucceeded) return;
  task.verdict = verdict;
  task.output.swap(message);  // Unlike assignment, it frees a large result.
}

void Fail(spool_task* task, int32_t kind, spool_bytes message) noexcept {
  FailWith(*task,
           kind == SPOOL_ERROR_RETRYABLE ? Verdict::kRetryableError : Verdict::kPermanentError,
           message.size > 0 ? ToText(message) : "the task failed without a message");
}

// Calls `change`, which leaves `kept + added` bytes in the result, or else fails the task.
template <typename Change>
bool ChangeResult(spool_task& task, size_t kept, uint64_t added, Change change) {
  if (task.verdict != Verdict::kSucceeded) return false;
  const size_t limit = task.invocation.max_output_bytes;
  if (added > limit - kept) [[unlikely]] {
    FailWith(task, Verdict::kPermanentError,
             absl::StrCat("the result is larger than the limit of ", limit,
                          " bytes; split the work into smaller tasks"));
    return false;
  }
  try {
    change();
    return true;
  } catch (const std::bad_alloc&) {
    FailWith(task, Verdict::kRetryableError, "there is not enough memory for the result");
    return false;
  }
}

int32_t AppendResult(spool_task* task, spool_bytes bytes) noexcept {
  return ChangeResult(*task, task->output.size(), bytes.size,
                      [&] { task->output.append(bytes.data, bytes.size); });
}

char* ResizeResult(spool_task* task, uint64_t size) noexcept {
  const bool resized = ChangeResult(*task, 0, size, [&] { task->output.resize(size); });
  return resized ? task->output.data() : nullptr;
}

uint64_t TaskId(spool_task* task) noexcept { return task->invocation.task_id; }

uint32_t Attempt(spool_task* task) noexcept { return task->invocation.attempt; }

void ReportProgress(spool_task* task, uint64_t done, uint64_t total, spool_bytes message) noexcept {
  if (Reporter* reporter = task->invocation.reporter) {
    reporter->ReportProgress(done, total, ToUtf8(View(message), kMaxProgressBytes));
  }
}

void Log(spool_task* task, int32_t level, spool_bytes message) noexcept {
  static_assert(spdlog::level::err - spdlog::level::debug == SPOOL_LOG_ERROR - SPOOL_LOG_DEBUG);
  const auto log_level = static_cast<spdlog::level::level_enum>(
      spdlog::level::debug + std::clamp<int32_t>(level, SPOOL_LOG_DEBUG, SPOOL_LOG_ERROR));
  if (!spdlog::should_log(log_level)) return;
  spdlog::log(log_level, "task {} ({}): {}", TaskId(task), task->type.name(),
              ToLogText(View(message)));
}

// Records that the plugin is being told of a stop request, if it is. Returns `stopping`.
bool NoteStop(spool_task* task, bool stopping) {
  if (stopping) task->saw_stop.store(true, std::memory_order_relaxed);
  return stopping;
}

int32_t StopRequested(spool_task* task) noexcept {
  return NoteStop(task, task->stop.StopRequested());
}

int32_t ReasonToStop(spool_task* task) noexcept {
  static_assert(static_cast<int>(StopReason::kCancelled) == SPOOL_STOP_CANCELLED &&
                static_cast<int>(StopReason::kTimedOut) == SPOOL_STOP_TIMED_OUT &&
                static_cast<int>(StopReason::kShutdown) == SPOOL_STOP_SHUTDOWN);
  const StopReason reason = task->stop.Reason();
  NoteStop(task, reason != StopReason::kNone);
  return static_cast<int32_t>(reason);
}

int32_t Sleep(spool_task* task, int64_t nanoseconds) noexcept {
  TaskNote::SetAsleep(true);
  const bool slept = task->stop.SleepFor(std::chrono::nanoseconds(nanoseconds));
  TaskNote::SetAsleep(false);
  return !NoteStop(task, !slept);
}

// A thief takes on the task's note, so that a crash in the fork is laid to the task.
template <typename Function>
[[gnu::noinline]] bool RunStolen(spool_task* task, Function function) {
  const TaskNote note(task->noted);
  return function();
}

// Runs two functions that each return whether they did all their work, and returns whether both
// did.
template <typename Left, typename Right>
bool Both(spool_task* task, Left left, Right right) {
  // Off a fork-join pool the library would fork into its common pool, past this pool's bounds.
  if (!task->may_fork) return left() && right();
  try {
    const auto [left_whole, right_whole] = spool::Join(left, [=] {
      return TaskNote::Current() == task->noted ? right() : RunStolen(task, right);
    });
    return left_whole && right_whole;
  } catch (const CancelledError&) {
    NoteStop(task, true);  // The library skipped a side.
  } catch (const std::length_error&) {
    task->forked_too_deep.store(true, std::memory_order_relaxed);
  }
  return false;
}

// Calls into the plugin unless the task is to stop, and returns whether it did.
template <typename... Arguments>
bool Call(spool_task* task, void (*function)(Arguments...), Arguments... arguments) {
  if (StopRequested(task)) return false;
  function(arguments...);
  return true;
}

int32_t Join(spool_task* task, void (*first)(void*), void* first_state, void (*second)(void*),
             void* second_state) noexcept {
  return Both(
      task, [=] { return Call(task, first, first_state); },
      [=] { return Call(task, second, second_state); });
}

int32_t ParallelFor(spool_task* task, uint64_t begin, uint64_t end, uint64_t grain,
                    void (*body)(void*, uint64_t, uint64_t), void* state) noexcept {
  if (begin >= end) return true;
  if (grain == 0) grain = (end - begin - 1) / kDefaultRanges + 1;
  if (end - begin <= grain) return Call(task, body, state, begin, end);
  const uint64_t middle = begin + (end - begin) / 2;
  return Both(
      task, [&] { return ParallelFor(task, begin, middle, grain, body, state); },
      [&] { return ParallelFor(task, middle, end, grain, body, state); });
}

int32_t RunProgramFor(spool_task* task, const spool_bytes* words, uint64_t word_count,
                      int32_t (*read)(void*, spool_bytes), void* state) noexcept {
  std::vector<std::string_view> views(word_count);
  std::transform(words, words + word_count, views.begin(), View);
  bool refused = false;
  TaskNote::SetAsleep(true);
  ProgramOutcome outcome =
      RunProgram(std::move(views), task->invocation, [&](std::string_view printed) {
        TaskNote::SetAsleep(false);
        refused = read(state, {printed.data(), printed.size()}) == 0;
        TaskNote::SetAsleep(true);
        return !refused;
      });
  TaskNote::SetAsleep(false);
  if (NoteStop(task, outcome.verdict == Verdict::kStopped) || refused) return false;
  if (outcome.verdict == Verdict::kSucceeded) return true;
  FailWith(*task, outcome.verdict, std::move(outcome.error));
  return false;
}

}  // namespace

const spool_host& HostTable() {
  static constexpr spool_host kTable = {
      .size = sizeof(spool_host),
      .fail_setup = FailSetup,
      .append_result = AppendResult,
      .resize_result = ResizeResult,
      .fail = Fail,
      .task_id = TaskId,
      .log = Log,
      .stop_requested = StopRequested,
      .sleep = Sleep,
      .join = Join,
      .parallel_for = ParallelFor,
      .stop_reason = ReasonToStop,
      .attempt = Attempt,
      .report_progress = ReportProgress,
      .setting = Setting,
      .run_program = RunProgramFor,
  };
  return kTable;
}

Verdict PluginTaskType::Run(const Invocation& invocation, std::string& output) const noexcept {
  spool_task task{.type = *this, .invocation = invocation, .output = output};
  run_(state_, &task, {invocation.input.data(), invocation.input.size()});
  if (task.forked_too_deep.load(std::memory_order_relaxed)) {
    FailWith(task, Verdict::kPermanentError,
             "its forks nest too deeply for a worker's stack; split the work more evenly");
  }
  if (!task.saw_stop.load(std::memory_order_relaxed)) return task.verdict;
  std::string().swap(output);
  return Verdict::kStopped;
}

}  // namespace spool::server
