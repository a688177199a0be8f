// Ends the loop in which a task kills the daemon, runs again after the restart, and kills it again.
//
// Threads note their tasks in a memory-mapped file, which needs no sync to outlast the process. At
// the next start:
//   - A task whose thread raised a fatal signal or called exit() is guilty, and fails without
//     running. Nothing is held against the tasks that ran beside it.
//   - A death with no culprit (SIGKILL, the OOM killer) is counted for each task that it caught.
//     Tasks caught in kDeathsToSuspect are suspects, and run one at a time. One that then dies
//     kDeathsToConvict times in a row, with no other task awake, is guilty. So that traffic cannot
//     shield it for ever, one that has died in a crowd has other tasks held back for a while.
//
// What is held against a task lapses when its code changes. A schedule's runs count as one task.

#ifndef SPOOL_SERVER_PLUGINS_CRASH_GUARD_H_
#define SPOOL_SERVER_PLUGINS_CRASH_GUARD_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

#include "absl/status/statusor.h"
#include "server/engine/task_type.h"
#include "server/plugins/task_note.h"
#include "spool/duration.h"

namespace spool::server {

class CrashGuard {
 public:
  static constexpr int kDeathsToSuspect = 3;
  static constexpr int kDeathsToConvict = 5;
  // This many deaths in its sleep count as one: it could be guilty only through a thread of its
  // own.
  static constexpr int kDeathsAsleep = 25;

  // Judges the last process's end, and takes over the fatal signals. Once in a process.
  // `first_hold` doubles with each further death of a suspect in a crowd, up to a limit.
  static absl::StatusOr<std::unique_ptr<CrashGuard>> Open(
      const std::filesystem::path& path, Duration first_hold = std::chrono::seconds(1));

  // Runs the task, unless it is guilty. It may first wait for its turn, or a stop request. `code`
  // is a digest of `type` that is the same in every process.
  Verdict Run(const TaskType& type, uint64_t code, const Invocation& invocation,
              std::string& output) noexcept;

  // The process is ending as it was asked to, which says nothing against any task still running.
  void NoteOrderlyStop();

 private:
  struct Record;
  struct File;

  CrashGuard(File& file, Duration first_hold) : file_(file), first_hold_(first_hold) {}

  void JudgeLastDeath();
  void Index(Record& record);
  Record* Find(const TaskIdentity& task) const;
  Record& FindOrAdd(const TaskIdentity& task);
  Verdict RunOnRecord(Record& record, const TaskIdentity& task, const TaskType& type,
                      const Invocation& invocation, std::string& output);
  bool ClearTheFloor(int doublings, const StopToken& stop);

  File& file_;
  const Duration first_hold_;
  // By either half of the identity. It is nearly always empty, and does not change after Open.
  std::unordered_map<uint64_t, Record*> records_;
  std::mutex mutex_;  // Guards the records themselves.
  std::atomic<bool> suspect_running_ = false;
  std::atomic<TimePoint> held_until_ = TimePoint();  // Until when only the suspect may start.
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_CRASH_GUARD_H_
