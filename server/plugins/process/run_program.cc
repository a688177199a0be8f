#include "server/plugins/process/run_program.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <optional>

#include "absl/strings/str_cat.h"
#include "server/plugins/plugin_text.h"
#include "server/plugins/process/output_pipe.h"
#include "server/plugins/process/supervised_process.h"
#include "server/status_macros.h"
#include "spdlog/spdlog.h"

namespace spool::server {
namespace {

namespace fs = std::filesystem;

// How long what a program leaves running may go on writing its result. A filter that a script put
// on its own stdout (`exec > >(tee log)`) ends only after the script has.
constexpr std::chrono::seconds kLinger(1);
// A leftover that still holds stdout at the end of that time is taken for a bystander, like
// `sleep 100 &`, if it has been silent for this long. Otherwise the result is unfinished.
constexpr std::chrono::milliseconds kSilence(500);

// Whatever `name` is, what runs is a path that the operator gave. Some programs act on the name
// that they are called by, so another name for the same file is not enough.
const fs::path* FindAllowed(const std::vector<fs::path>& allowed, const fs::path& name) {
  auto found = std::ranges::find(allowed, name);
  if (found == allowed.end()) {
    found = std::ranges::find_if(allowed, [&](const fs::path& program) {
      std::error_code ignored;
      return program.filename() == name.filename() &&
             (!name.has_parent_path() ||
              (name.is_absolute() && fs::equivalent(program, name, ignored)));
    });
  }
  return found == allowed.end() ? nullptr : &*found;
}

std::optional<std::string> CheckWords(const std::vector<std::string_view>& words) {
  if (words.empty() || words[0].empty()) return "no program is named; give one, then its arguments";
  size_t bytes = 0;
  for (const std::string_view word : words) {
    if (word.find('\0') != std::string_view::npos) return "an argument cannot hold a NUL";
    bytes += word.size() + 1 + sizeof(char*);
  }
  static const size_t kLimit = sysconf(_SC_ARG_MAX);
  if (bytes <= kLimit) return std::nullopt;
  return absl::StrCat("the arguments are over the system's limit of ", kLimit,
                      " bytes; pass them in a file");
}

class ProgramRun {
 public:
  ProgramRun(SupervisedProcess& process, const fs::path& program, const Invocation& invocation,
             absl::FunctionRef<bool(std::string_view)> read)
      : process_(process), program_(program.native()), invocation_(invocation), read_(read) {}

  absl::Status Start(Supervision& supervision, const std::vector<std::string_view>& arguments) {
    SPOOL_RETURN_IF_ERROR(stdout_.Open());
    SPOOL_RETURN_IF_ERROR(stderr_.Open());
    return process_.Launch(supervision, supervision.options().program_directory.native(), program_,
                           arguments, {stdout_.writer(), stderr_.writer()});
  }

  ProgramOutcome Finish() {
    // The pipes' writing ends stay open here, so that the program's exit is one wake-up, not three.
    while (!process_.ended()) Step();
    stdout_.CloseWriter();
    if (process_.busy()) EndLeftovers();
    DrainStdout();

    if (stopped_) return {Verdict::kStopped};
    if (process_.Succeeded() && cut_short_) {
      return {Verdict::kRetryableError,
              ToUtf8(program_) +
                  " exited while a process that it started was still writing its output; have it "
                  "wait for that process, or redirect that process's stdout"};
    }
    if (process_.Succeeded()) return {};
    if (invocation_.stop.StopRequested()) return {Verdict::kStopped};
    DrainStderr();
    return {process_.CouldNeverStart() ? Verdict::kPermanentError : Verdict::kRetryableError,
            stderr_tail_.After(program_ + " " + process_.DescribeEnd())};
  }

 private:
  void Step() {
    std::array ready = {stdout_.ToPoll(), stderr_.ToPoll()};
    process_.Poll(ready);
    if (ready[0].revents != 0) DrainStdout();
    if (ready[1].revents != 0) DrainStderr();
    if (terminated_ || !process_.busy()) return;
    stopped_ = invocation_.stop.StopRequested();
    if (stopped_ || refused_) Terminate();
  }

  void EndLeftovers() {
    DrainStdout();  // The last of the program's own.
    const TimePoint deadline = Deadline(kLinger);
    while (process_.busy() && !terminated_ && stdout_.open() &&
           std::chrono::steady_clock::now() < deadline) {
      Step();
    }
    if (process_.busy() && !terminated_) {
      cut_short_ = stdout_.open() && last_output_ > deadline - kSilence;
      spdlog::log(stdout_.open() ? spdlog::level::warn : spdlog::level::debug,
                  "task {}: ending what {} left running", invocation_.task_id, ToLogText(program_));
      Terminate();
    }
    while (process_.busy()) Step();
  }

  void Terminate() {
    terminated_ = true;
    process_.Terminate();
    process_.KillAfter(invocation_.sandbox.kill_grace);
  }

  // Output that is not wanted is still read, so that a program that is tidying up does not block.
  void DrainStdout() {
    stdout_.Drain([&](std::string_view bytes) {
      last_output_ = std::chrono::steady_clock::now();
      if (!stopped_ && !refused_) refused_ = !read_(bytes);
    });
  }

  void DrainStderr() {
    stderr_.Drain([&](std::string_view bytes) { stderr_tail_.Add(bytes); });
  }

  SupervisedProcess& process_;
  const std::string& program_;
  const Invocation& invocation_;
  const absl::FunctionRef<bool(std::string_view)> read_;

  OutputPipe stdout_;
  OutputPipe stderr_;
  OutputTail stderr_tail_;
  TimePoint last_output_;
  bool cut_short_ = false;
  bool stopped_ = false;
  bool refused_ = false;
  bool terminated_ = false;
};

}  // namespace

ProgramOutcome RunProgram(std::vector<std::string_view> words, const Invocation& invocation,
                          absl::FunctionRef<bool(std::string_view)> read) {
  if (auto error = CheckWords(words)) return {Verdict::kPermanentError, *std::move(error)};
  Supervision* const supervision = Supervision::Current();
  const fs::path* const program =
      supervision ? FindAllowed(supervision->options().allowed_programs, words[0]) : nullptr;
  if (program == nullptr) {
    constexpr size_t kShownBytes = 512;
    return {Verdict::kPermanentError,
            "'" + ToLogText(words[0].substr(0, kShownBytes)) +
                "' is not an allowed program; start spoold with --allow-command and its path"};
  }
  if (invocation.stop.StopRequested()) return {Verdict::kStopped};

  thread_local SupervisedProcess process;
  if (process.busy()) return {Verdict::kPermanentError, "a program's reader cannot run another"};
  ProgramRun run(process, *program, invocation, read);
  words.erase(words.begin());
  if (const absl::Status status = run.Start(*supervision, words); !status.ok()) {
    return {Verdict::kRetryableError, std::string(status.message())};
  }
  return run.Finish();
}

}  // namespace spool::server
