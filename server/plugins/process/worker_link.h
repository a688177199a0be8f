#ifndef SPOOL_SERVER_PLUGINS_PROCESS_WORKER_LINK_H_
#define SPOOL_SERVER_PLUGINS_PROCESS_WORKER_LINK_H_

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "server/engine/task_type.h"
#include "server/plugins/process/channel.h"
#include "spool/stop_token.h"

namespace spool::server {

// A worker's link to the daemon: tasks and stop requests come in; logs, progress and outcomes go
// out. It is never destroyed, since its threads and the plugins' run until the process exits.
class WorkerLink final : public Reporter {
 public:
  // Takes over the worker's descriptors, and the log.
  static WorkerLink& Open();

  // For the main thread alone.
  Channel& tasks() { return tasks_; }
  StopToken BeginTask(uint64_t serial);
  void EndTask(const TaskDoneMessage& done, std::string_view output);

  void Log(const LogMessage& log, std::string_view text);
  void SetVersion(const std::string& /*version*/) override {}  // The daemon knows it.
  void ReportProgress(uint64_t done, uint64_t total, std::string_view message) override;

 private:
  WorkerLink();

  void ListenForStops(Channel stops);
  void ApplyStop();
  void PaceProgress();
  void SendProgress();

  // Guards sending, and the progress that has not been sent.
  std::mutex send_mutex_;
  Channel tasks_;
  std::optional<ProgressMessage> progress_;
  std::string progress_text_;
  std::condition_variable progress_made_;

  std::mutex stop_mutex_;
  uint64_t serial_ = 0;
  StopTaskMessage last_stop_{};
  StopSource stop_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PROCESS_WORKER_LINK_H_
