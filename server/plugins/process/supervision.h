#ifndef SPOOL_SERVER_PLUGINS_PROCESS_SUPERVISION_H_
#define SPOOL_SERVER_PLUGINS_PROCESS_SUPERVISION_H_

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <shared_mutex>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/plugins/process/channel.h"
#include "server/unique_fd.h"

namespace spool::server {

// What ties every process that tasks start to the life of this one. Each supervisor holds the
// reading end of one pipe, the lifeline, and shares one file lock. However this process ends, the
// lifeline closes, and the lock comes free once the last supervisor has killed what it ran.
//
// There is at most one at a time, and it must outlive the tasks.
class Supervision {
 public:
  struct Options {
    std::filesystem::path helpers;  // Holds spool-supervisor and spool-worker.
    std::filesystem::path lock;     // Empty in a worker, whose own supervisor holds it.
    std::vector<std::filesystem::path> allowed_programs;
    std::filesystem::path program_directory;
    std::vector<std::string> environment;  // NAME=VALUE, for workers and programs.
  };

  // Checks the options, and waits until nothing is left of an earlier daemon's tasks.
  static absl::StatusOr<std::unique_ptr<Supervision>> Begin(Options options);
  ~Supervision();

  // Null if there is none. The plugins' host table, being global, finds it here.
  static Supervision* Current();

  const Options& options() const { return options_; }

  // Starts a spool-supervisor, connects `channel` to it, and leaves it for the caller to reap.
  absl::StatusOr<pid_t> StartSupervisor(Channel& channel);

  // Kills all workers and programs, for good, and waits briefly for them to go.
  void End();

 private:
  explicit Supervision(Options options) : options_(std::move(options)) {}

  const Options options_;

  std::shared_mutex mutex_;
  UniqueFd lifeline_reader_;
  UniqueFd lifeline_writer_;
  UniqueFd lock_;
};

// Where the helper programs are, relative to the running daemon.
std::filesystem::path HelperDirectory();

// Those of this process's variables that are harmless anywhere (PATH, HOME, the locale and so on)
// or are named in `also`. No list of secret ones could be complete.
std::vector<std::string> PassedEnvironment(const std::vector<std::string>& also);

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PROCESS_SUPERVISION_H_
