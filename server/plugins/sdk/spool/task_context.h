// What a plugin's task can do while it runs. Included by <spool/plugin.h>.

#ifndef SPOOL_TASK_CONTEXT_H_
#define SPOOL_TASK_CONTEXT_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <span>
#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "spool/plugin_abi.h"

namespace spool {

// Fails a task in a way that a retry would not mend, such as by bad input.
class PermanentError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Unwinds a task whose outcome is settled: it was stopped, or its result passed the limit. It is no
// std::exception, so that a task's own handlers let it through.
struct TaskEnded {};

enum class LogLevel : int32_t {
  kDebug = SPOOL_LOG_DEBUG,
  kInfo = SPOOL_LOG_INFO,
  kWarning = SPOOL_LOG_WARNING,
  kError = SPOOL_LOG_ERROR,
};

// Shutdown is of the pool or of the daemon.
enum class StopCause : int32_t {
  kNone = SPOOL_STOP_NONE,
  kCancelled = SPOOL_STOP_CANCELLED,
  kTimedOut = SPOOL_STOP_TIMED_OUT,
  kShutdown = SPOOL_STOP_SHUTDOWN,
};

namespace internal {

// Set before any task runs. Each plugin has its own.
__attribute__((visibility("hidden"))) inline const spool_host* plugin_host = nullptr;

inline spool_bytes ToBytes(std::string_view text) { return {text.data(), text.size()}; }

// One side of a join. It carries the side's value or exception past the host's frames.
template <typename Function>
class JoinSide {
 public:
  using Result = std::decay_t<std::invoke_result_t<Function&>>;
  using Value = std::conditional_t<std::is_void_v<Result>, std::monostate, Result>;

  explicit JoinSide(Function& function) : function_(function) {}

  static void Run(void* state) noexcept {
    auto& side = *static_cast<JoinSide*>(state);
    try {
      if constexpr (std::is_void_v<Result>) {
        side.function_();
        side.value_.emplace();
      } else {
        side.value_.emplace(side.function_());
      }
    } catch (...) {
      side.error_ = std::current_exception();
    }
  }

  Value Take() {
    if (error_) std::rethrow_exception(error_);
    if (!value_) throw TaskEnded();
    return std::move(*value_);
  }

 private:
  Function& function_;
  std::optional<Value> value_;  // Empty, with no error, if the side was skipped.
  std::exception_ptr error_;
};

// The body of a parallel loop, with the first exception that any of its ranges threw.
template <typename Body>
struct LoopBody {
  static void Run(void* state, uint64_t begin, uint64_t end) noexcept {
    auto& loop = *static_cast<LoopBody*>(state);
    if (loop.failed.load(std::memory_order_relaxed)) return;
    try {
      loop.body(static_cast<size_t>(begin), static_cast<size_t>(end));
    } catch (...) {
      // The end of the loop publishes `error`.
      if (!loop.failed.exchange(true, std::memory_order_relaxed)) {
        loop.error = std::current_exception();
      }
    }
  }

  Body& body;
  std::atomic<bool> failed = false;
  std::exception_ptr error = nullptr;
};

// The reader of a program's output, with what it threw.
template <typename Read>
struct ProgramReader {
  static int32_t Run(void* state, spool_bytes printed) noexcept {
    auto& reader = *static_cast<ProgramReader*>(state);
    try {
      reader.read(std::string_view(printed.data, printed.size));
    } catch (...) {
      reader.error = std::current_exception();
    }
    return !reader.error;
  }

  Read& read;
  std::exception_ptr error = nullptr;
};

}  // namespace internal

// Valid until the task's function returns. The task's forks share it, and may call any method at
// once, apart from the two that change the result, and RunProgram.
class TaskContext {
 public:
  explicit TaskContext(spool_task* task) : task_(task) {}
  TaskContext(const TaskContext&) = delete;
  TaskContext& operator=(const TaskContext&) = delete;

  uint64_t id() const { return internal::plugin_host->task_id(task_); }

  // 1 for the first run, 2 for the first retry.
  uint32_t attempt() const { return internal::plugin_host->attempt(task_); }

  // Replaces what clients are shown of the running task. `total` is 0 if it is not known, and the
  // message is cut at 256 bytes.
  void ReportProgress(uint64_t done, uint64_t total = 0, std::string_view message = {}) const {
    internal::plugin_host->report_progress(task_, done, total, internal::ToBytes(message));
  }

  // Adds to the result, which the host keeps, so that a large one need not be built twice. What the
  // task's function returns comes last. Throws TaskEnded past the result limit.
  void AppendResult(std::string_view bytes) {
    if (!internal::plugin_host->append_result(task_, internal::ToBytes(bytes))) throw TaskEnded();
  }

  // Cuts the result or extends it with zeros, and returns all of it to be written in place, until
  // its size next changes. Throws TaskEnded past the result limit.
  std::span<char> ResizeResult(size_t size) {
    char* data = internal::plugin_host->resize_result(task_, size);
    if (data == nullptr) throw TaskEnded();
    return {data, size};
  }

  // Whether the task has been cancelled, has timed out, or its pool or daemon is stopping. Once a
  // task has seen true it cannot succeed: a partial result is never taken for a whole one.
  bool StopRequested() const { return internal::plugin_host->stop_requested(task_) != 0; }

  // Anything but kNone counts as seeing the request.
  StopCause WhyStopped() const {
    return static_cast<StopCause>(internal::plugin_host->stop_reason(task_));
  }

  void ThrowIfStopRequested() const {
    if (StopRequested()) throw TaskEnded();
  }

  // Returns false if a stop request cut the sleep short, which counts as seeing the request.
  bool SleepFor(std::chrono::nanoseconds duration) const {
    return internal::plugin_host->sleep(task_, duration.count()) != 0;
  }

  // Writes to the daemon's log, with the task's type and id.
  void Log(LogLevel level, std::string_view message) const {
    internal::plugin_host->log(task_, static_cast<int32_t>(level), internal::ToBytes(message));
  }

  // Calls both functions, in parallel on a fork-join pool and in order elsewhere, and returns the
  // pair of their results (std::monostate for void). When both have ended, it rethrows what either
  // threw, the first for choice, or throws TaskEnded if a stop request made it skip one.
  template <typename First, typename Second>
  auto Join(First&& first, Second&& second) const {
    using Left = internal::JoinSide<std::remove_reference_t<First>>;
    using Right = internal::JoinSide<std::remove_reference_t<Second>>;
    Left left(first);
    Right right(second);
    internal::plugin_host->join(task_, Left::Run, &left, Right::Run, &right);
    return std::pair<typename Left::Value, typename Right::Value>{left.Take(), right.Take()};
  }

  // Likewise calls `body(from, to)` on ranges that cover [begin, end) once. None is longer than
  // `grain`, which the host chooses if it is 0. After an exception, no further range starts.
  template <typename Body>
  void ParallelFor(size_t begin, size_t end, Body&& body, size_t grain = 0) const {
    using Loop = internal::LoopBody<std::remove_reference_t<Body>>;
    Loop loop{body};
    const bool whole =
        internal::plugin_host->parallel_for(task_, begin, end, grain, Loop::Run, &loop);
    if (loop.error) std::rethrow_exception(loop.error);
    if (!whole) throw TaskEnded();
  }

  // Runs `words[0]`, which --allow-command must name, with the other words as its arguments, and
  // calls `read(std::string_view)` with its stdout, piece by piece. Rethrows what that threw, once
  // the program has been ended. Throws TaskEnded unless it exits with status 0: the task has then
  // failed, with the status and the end of stderr, or has been stopped.
  template <typename Read>
  void RunProgram(const std::vector<std::string_view>& words, Read&& read) {
    std::vector<spool_bytes> bytes(words.size());
    for (size_t i = 0; i < words.size(); ++i) bytes[i] = internal::ToBytes(words[i]);
    using Reader = internal::ProgramReader<std::remove_reference_t<Read>>;
    Reader reader{read};
    const bool succeeded =
        internal::plugin_host->run_program(task_, bytes.data(), bytes.size(), Reader::Run, &reader);
    if (reader.error) std::rethrow_exception(reader.error);
    if (!succeeded) throw TaskEnded();
  }

 private:
  spool_task* task_;
};

}  // namespace spool

#endif  // SPOOL_TASK_CONTEXT_H_
