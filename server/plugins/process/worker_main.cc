// spool-worker VERSION COMMAND_DIR [ALLOWED_PROGRAM...]: runs the tasks of one thread of a pool
// with process isolation, one at a time, until the daemon closes its channel.

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <numeric>
#include <string>
#include <vector>

#include "server/engine/limits.h"
#include "server/host/process.h"
#include "server/plugins/plugin_loader.h"
#include "server/plugins/process/helper_program.h"
#include "server/plugins/process/process_table.h"
#include "server/plugins/process/supervision.h"
#include "server/plugins/process/worker_link.h"
#include "spdlog/spdlog.h"

namespace spool::server {
namespace {

class Worker {
 public:
  void Serve() {
    while (const std::optional<Frame> frame = link_.tasks().Receive()) {
      const std::optional<RunTaskMessage> run = frame->As<RunTaskMessage>();
      if (!run) return;
      TaskDoneMessage done{};
      output_.clear();
      if (Load(*run)) {
        done.verdict = static_cast<uint64_t>(Run(*run, frame->body));
      } else {
        done = {.verdict = static_cast<uint64_t>(Verdict::kRetryableError), .worn_out = true};
      }
      link_.tasks().Trim();
      if (run->memory_limit != SIZE_MAX) CheckMemory(run->memory_limit, done);
      link_.EndTask(done, output_);
      if (output_.capacity() > kMiB) std::string().swap(output_);
    }
  }

 private:
  bool Load(const RunTaskMessage& run) {
    if (run.image < plugins_.size()) return true;
    const std::vector<UniqueFd> image = link_.tasks().TakeDescriptors();
    const size_t before = Resident();
    absl::StatusOr<LoadedPlugin> plugin = LoadPlugin(image.empty() ? -1 : image[0].get());
    if (plugin.ok() && run.type_index >= plugin->types.size()) {
      plugin = absl::FailedPreconditionError("it declares fewer task types than in the daemon");
    }
    if (!plugin.ok()) {
      output_ =
          "the worker process cannot load the plugin: " + std::string(plugin.status().message());
      if (absl::IsAborted(plugin.status())) {
        output_ +=
            " (unlike in the daemon, set-up runs beside the daemon's copy, and with few variables "
            "but those of --pass-env)";
      }
      return false;
    }
    baseline_ += std::max(Resident(), before) - before;
    plugins_.push_back(*std::move(plugin));
    return true;
  }

  Verdict Run(const RunTaskMessage& run, std::string_view input) {
    spdlog::default_logger_raw()->set_level(static_cast<spdlog::level::level_enum>(run.log_level));
    const Invocation invocation{
        .task_id = run.task_id,
        .input = input,
        .stop = link_.BeginTask(run.serial),
        .max_output_bytes = run.max_output_bytes,
        .attempt = static_cast<uint32_t>(run.attempt),
        .sandbox = {.kill_grace = std::chrono::nanoseconds(run.kill_grace_ns)},
        .reporter = &link_};
    const Verdict verdict = plugins_[run.image].types.at(run.type_index)->Run(invocation, output_);
    // A child that the plugin forked, and let return, must not answer as well.
    if (getpid() != pid_) std::_Exit(EXIT_SUCCESS);
    return verdict;
  }

  // The kernel's own record of the peak shows a breach that came between the daemon's samples.
  void CheckMemory(size_t limit, TaskDoneMessage& done) {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    const size_t peak = usage.ru_maxrss * kKiB;
    done.over_memory_limit = peak > limit;
    // Leaks must not add up to fail some later task, so the worker goes once they have taken half
    // of the room that the plugins' set-up left.
    const size_t worn_out_at = std::midpoint(baseline_, limit);
    done.worn_out |= peak > worn_out_at && Resident() > worn_out_at;
  }

  size_t Resident() const {
    const size_t resident = ResidentBytes(pid_);
    return resident - std::min(resident, output_.size());
  }

  const pid_t pid_ = getpid();
  WorkerLink& link_ = WorkerLink::Open();
  std::vector<LoadedPlugin> plugins_;
  std::string output_;
  size_t baseline_ = Resident();  // What it needs with its plugins, and without any task.
};

int Main(int argc, char** argv) {
  if (!StartedByOwnDaemon(argc, argv) || argc < 3) return EXIT_FAILURE;
  // A plugin finds the process as it would find the daemon.
  CatchSignals();
  RaiseDescriptorLimit();
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::ofstream("/proc/self/oom_score_adj") << 500;  // Better to lose one task than the daemon.

  Supervision::Options options{.helpers = std::filesystem::path(argv[0]).parent_path(),
                               .allowed_programs = {argv + 3, argv + argc},
                               .program_directory = argv[2]};
  for (char** entry = environ; *entry != nullptr; ++entry) options.environment.emplace_back(*entry);
  const auto supervision = Supervision::Begin(std::move(options));
  if (!supervision.ok()) return EXIT_FAILURE;
  Worker().Serve();
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace spool::server

int main(int argc, char** argv) { return spool::server::Main(argc, argv); }
