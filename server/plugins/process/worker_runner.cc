#include "server/plugins/process/worker_runner.h"

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <optional>
#include <vector>

#include "absl/strings/str_cat.h"
#include "server/engine/limits.h"
#include "server/plugins/plugin_text.h"
#include "server/plugins/process/memory_watch.h"
#include "server/plugins/process/output_pipe.h"
#include "server/plugins/process/supervised_process.h"
#include "server/status_macros.h"
#include "spdlog/spdlog.h"

namespace spool::server {
namespace {

// For a worker whose channel has closed to exit by itself: to flush the plugins' files, or to show
// the status that it is dying with.
constexpr std::chrono::milliseconds kTimeToRetire(200);
constexpr std::chrono::seconds kTimeToDie(10);

// A thread's worker process, if it has one just now.
class Worker {
 public:
  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { End(kTimeToRetire); }

  Verdict Run(Supervision& supervision, const PluginImage& image, size_t type_index,
              const Invocation& invocation, std::string& output) {
    const bool outdated = memory_limit_ != invocation.sandbox.memory_limit ||
                          std::ranges::any_of(images_, [&](const PluginImage* old) {
                            return old != &image && old->superseded;
                          });
    if (outdated) End(kTimeToRetire);
    while (true) {
      const bool reused = process_.busy();
      if (const absl::Status status = reused ? absl::OkStatus() : Start(supervision);
          !status.ok()) {
        output = ToUtf8(std::string(status.message()));
        return Verdict::kRetryableError;
      }
      memory_limit_ = invocation.sandbox.memory_limit;
      Attempt attempt{invocation, output};
      Post(image, type_index, invocation);
      Await(attempt);
      // A worker that died while it was idle is no fault of a task that it never read.
      const bool never_ran = reused && attempt.unread && !attempt.over_memory_limit;
      if (!never_ran || invocation.stop.StopRequested()) return Conclude(attempt);
    }
  }

 private:
  struct Attempt {
    const Invocation& invocation;
    std::string& output;
    std::optional<Verdict> verdict;
    bool worn_out = false;
    bool over_memory_limit = false;
    bool garbled = false;
    bool unread = false;
    OutputTail printed;
  };

  absl::Status Start(Supervision& supervision) {
    const UniqueFd task_peer = tasks_.Open();
    const UniqueFd stop_peer = task_peer ? stops_.Open() : UniqueFd();
    if (!stop_peer) return absl::ErrnoToStatus(errno, "cannot start a worker process");
    SPOOL_RETURN_IF_ERROR(printed_.Open());
    images_.clear();
    memory_ = {};

    const Supervision::Options& options = supervision.options();
    std::vector<std::string_view> arguments = {SPOOL_VERSION, options.program_directory.native()};
    for (const auto& program : options.allowed_programs) arguments.emplace_back(program.native());
    return process_.Launch(
        supervision, ".", (options.helpers / "spool-worker").native(), arguments,
        {printed_.writer(), printed_.writer(), task_peer.get(), stop_peer.get()});
  }

  void Post(const PluginImage& image, size_t type_index, const Invocation& invocation) {
    const size_t number = std::ranges::find(images_, &image) - images_.begin();
    std::vector<int> descriptors;
    if (number == images_.size()) {
      images_.push_back(&image);
      descriptors.push_back(image.fd.get());
    }
    const RunTaskMessage run{
        .serial = ++serial_,
        .image = number,
        .type_index = type_index,
        .task_id = invocation.task_id,
        .attempt = invocation.attempt,
        .max_output_bytes = invocation.max_output_bytes,
        .memory_limit = memory_limit_,
        .kill_grace_ns = static_cast<uint64_t>(invocation.sandbox.kill_grace.count()),
        .log_level = static_cast<uint64_t>(spdlog::default_logger_raw()->level())};
    tasks_.Post(ToFrame(run, invocation.input), std::move(descriptors));
  }

  // Returns with a worker that is fit for the next task, or with none.
  void Await(Attempt& attempt) {
    const Invocation& invocation = attempt.invocation;
    const bool limited = memory_limit_ != SIZE_MAX;
    memory_.BeginTask();
    bool stop_sent = false;
    while (!attempt.verdict && !process_.ended() && !attempt.garbled &&
           !attempt.over_memory_limit && tasks_.state() == Channel::State::kOpen) {
      if (!stop_sent && invocation.stop.StopRequested()) {
        stop_sent = true;
        stops_.Post(
            ToFrame(StopTaskMessage{serial_, static_cast<uint64_t>(invocation.stop.Reason())}));
        stops_.Flush();
        process_.KillAfter(invocation.sandbox.kill_grace);
      }
      if (tasks_.sending() && !tasks_.Flush()) attempt.unread = true;
      std::array ready = {pollfd{.fd = tasks_.fd(), .events = POLLIN}, printed_.ToPoll()};
      if (tasks_.sending()) ready[0].events |= POLLOUT;
      process_.Poll(ready,
                    limited ? MemoryWatch::kInterval : SupervisedProcess::kStopCheckInterval);
      if (ready[1].revents != 0) ReadPrinted(attempt.printed);
      if ((ready[0].revents & ~POLLOUT) != 0) ReadMessages(attempt);
      if (limited && !attempt.verdict && !process_.ended()) {
        attempt.over_memory_limit = memory_.Breached(process_.supervisor(), memory_limit_);
      }
    }
    tasks_.Trim();

    if (attempt.garbled || attempt.over_memory_limit) return End(Duration());
    if (attempt.verdict) {
      LogPrinted();
      if (!process_.CallOffKill() || attempt.worn_out || process_.ended()) End(kTimeToRetire);
      return;
    }
    AwaitEnd(kTimeToDie, attempt.printed);
    // It may have answered just before it died.
    while (!attempt.verdict && !attempt.garbled && ReadMessages(attempt)) continue;
    attempt.unread |= tasks_.state() == Channel::State::kClosedUnread;
    End(Duration());
  }

  // False if nothing had arrived.
  bool ReadMessages(Attempt& attempt) {
    const bool arrived = tasks_.Fill();
    while (const std::optional<Frame> frame = tasks_.Next()) {
      if (!Handle(*frame, attempt)) attempt.garbled = true;
    }
    attempt.garbled |= tasks_.state() == Channel::State::kGarbled;
    return arrived;
  }

  // A plugin may have written over the worker's memory, so nothing in a frame is taken on trust.
  static bool Handle(const Frame& frame, Attempt& attempt) {
    if (const auto log = frame.As<LogMessage>(); log && log->level < spdlog::level::off) {
      spdlog::log(static_cast<spdlog::level::level_enum>(log->level), "{}", ToLogText(frame.body));
      return true;
    }
    if (const auto progress = frame.As<ProgressMessage>()) {
      if (Reporter* reporter = attempt.invocation.reporter) {
        reporter->ReportProgress(progress->done, progress->total,
                                 ToUtf8(frame.body, kMaxProgressBytes));
      }
      return true;
    }
    const auto done = frame.As<TaskDoneMessage>();
    if (!done || done->verdict > static_cast<uint64_t>(Verdict::kStopped)) return false;
    const auto verdict = static_cast<Verdict>(done->verdict);
    if (verdict == Verdict::kStopped && !attempt.invocation.stop.StopRequested()) return false;
    if (verdict != Verdict::kSucceeded) {
      attempt.output = ToUtf8(frame.body);
    } else if (frame.body.size() <= attempt.invocation.max_output_bytes) {
      attempt.output = frame.body;
    } else {
      return false;
    }
    attempt.verdict = verdict;
    attempt.over_memory_limit = done->over_memory_limit != 0;
    attempt.worn_out = done->worn_out != 0;
    return true;
  }

  Verdict Conclude(Attempt& attempt) const {
    std::string cause;
    if (attempt.over_memory_limit) {
      cause = absl::StrCat("went over the pool's memory limit of ", memory_limit_,
                           " bytes; raise the limit, or split the work into smaller tasks");
    } else if (attempt.garbled) {
      cause =
          "was killed for sending nonsense: the plugin wrote to a descriptor that is not its own";
    } else if (attempt.verdict) {
      return *attempt.verdict;
    } else {
      cause = process_.DescribeEnd();
    }
    if (attempt.invocation.stop.StopRequested()) {
      attempt.output.clear();
      return Verdict::kStopped;
    }
    spdlog::warn("task {}: the worker process {}", attempt.invocation.task_id, cause);
    attempt.output = attempt.printed.After("the worker process " + cause);
    return Verdict::kRetryableError;
  }

  // What a plugin prints goes to the log, line by line.
  void ReadPrinted(OutputTail& tail) {
    printed_.Drain([&](std::string_view bytes) {
      tail.Add(bytes);
      for (const char c : bytes) {
        if (c != '\n') line_.push_back(c);
        if (c == '\n' || line_.size() >= kKiB) LogPrinted();
      }
    });
  }

  void LogPrinted() {
    if (!line_.empty()) spdlog::info("a worker printed: {}", ToLogText(line_));
    line_.clear();
  }

  // Kills the worker unless it ends within `patience`, and at once whatever it leaves behind.
  void AwaitEnd(Duration patience, OutputTail& tail) {
    while (process_.busy()) {
      process_.KillAfter(process_.ended() ? Duration() : patience);
      std::array ready = {printed_.ToPoll(), pollfd{.fd = -1}};
      process_.Poll(ready);
      ReadPrinted(tail);
    }
    ReadPrinted(tail);
    LogPrinted();
  }

  void End(Duration patience) {
    tasks_ = Channel();
    OutputTail ignored;
    AwaitEnd(patience, ignored);
  }

  SupervisedProcess process_;
  Channel tasks_;
  Channel stops_;
  OutputPipe printed_;  // Its stdout and stderr.
  std::string line_;

  std::vector<const PluginImage*> images_;  // Those that it has loaded, by their numbers.
  size_t memory_limit_ = SIZE_MAX;
  MemoryWatch memory_;
  uint64_t serial_ = 0;
};

}  // namespace

Verdict WorkerRunner::Run(const PluginImage& image, size_t type_index, const Invocation& invocation,
                          std::string& output) noexcept {
  thread_local Worker worker;
  return worker.Run(supervision_, image, type_index, invocation, output);
}

}  // namespace spool::server
