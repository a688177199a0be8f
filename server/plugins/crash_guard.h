// Ends the loop in which a task kills the daemon, runs again after the restart, and kills it again.
//
// Threads note their tasks in a memory-mapped file, which needs no sync to outlast the process. At
// the next start:
//   - A task whose thread raised a fatal signal or called exit() is guilty, and fails without
//     running. Nothing is held against the tasks that ran beside it.
//   - A death with no culprit (SIGKILL, the OOM killer) is counted for each task that it caught.
//     Tasks caught in kDeathsToSuspect are suspects, and run one at a time. One that then dies
//     kDeathsToConvict times in a row, with no other task that was caught before, is guilty.

#ifndef SPOOL_SERVER_PLUGINS_CRASH_GUARD_H_
#define SPOOL_SERVER_PLUGINS_CRASH_GUARD_H_

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "absl/status/statusor.h"
#include "server/engine/task_type.h"
#include "server/plugins/task_note.h"

namespace spool::server {

class CrashGuard {
 public:
  static constexpr int kDeathsToSuspect = 3;
  static constexpr int kDeathsToConvict = 5;
  // This many deaths in its sleep count as one: it could be guilty only through a thread of its
  // own.
  static constexpr int kDeathsAsleep = 25;

  // Judges the last process's end, and takes over the fatal signals. Once in a process.
  static absl::StatusOr<std::unique_ptr<CrashGuard>> Open(const std::filesystem::path& path);

  // Runs the task, unless it is guilty. A suspect first waits for its turn, or a stop request.
  Verdict Run(const TaskType& type, const Invocation& invocation, std::string& output) noexcept;

  // The process is ending as it was asked to, which says nothing against any task still running.
  void NoteOrderlyStop();

 private:
  struct Record;
  struct File;

  explicit CrashGuard(File& file) : file_(file) {}

  void JudgeLastDeath();
  void Index(Record& record);
  Record* Find(const TaskIdentity& task) const;
  Record& FindOrAdd(const TaskIdentity& task);
  Verdict RunOnRecord(Record& record, const TaskIdentity& task, const TaskType& type,
                      const Invocation& invocation, std::string& output);

  File& file_;
  // By either half of the identity. It is nearly always empty, and does not change after Open.
  std::unordered_map<uint64_t, Record*> records_;
  std::mutex mutex_;  // Guards the records themselves.
  std::atomic<bool> suspect_running_ = false;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_CRASH_GUARD_H_
