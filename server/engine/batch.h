// The live tasks of one batch, from admission until the last outcome is stored. A queued task is
// only a pointer and an index in its executor's queue; all else about it is here.
//
// Exactly one party finishes a task: its batch while it waits, and its Job once it has been handed
// to an executor, which either runs the job or drops it. So a batch outlives its jobs.
//
//   batch.cc           admission, and the ends that come without a run
//   batch_waiting.cc   the WAITING state
//   batch_running.cc   attempts: time-outs and retries
//   batch_answers.cc   what clients are shown

#ifndef SPOOL_SERVER_ENGINE_BATCH_H_
#define SPOOL_SERVER_ENGINE_BATCH_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "server/engine/dependencies.h"
#include "server/engine/key_lines.h"
#include "server/engine/ledger.h"
#include "server/engine/observer.h"
#include "server/engine/quota.h"
#include "server/engine/recorder.h"
#include "server/engine/records.h"
#include "server/engine/request_claims.h"
#include "server/engine/task_type.h"
#include "spool/executor.h"
#include "spool/internal/mutex.h"
#include "spool/stop_token.h"
#include "spool/timer_queue.h"

namespace spool::server {

class Pool;

class Batch final : public Recorder::Source, public std::enable_shared_from_this<Batch> {
 public:
  struct Parts {
    BatchHeader header;
    std::shared_ptr<const BatchBody> body;
    Quota::Share input_bytes;
    const TaskType* type = nullptr;  // Null if its plugin has gone since it was stored.
    std::shared_ptr<Dependencies> dependencies;
  };

  // Makes a batch live in its pool. It must then be admitted and sealed.
  static std::shared_ptr<Batch> Create(const std::shared_ptr<Pool>& pool, Parts parts);

  // Puts the unfinished tasks of a stored batch back into their pool.
  static void Restore(const std::shared_ptr<Pool>& pool, Parts parts,
                      const Store::UnfinishedBatch& stored);

  Batch(std::shared_ptr<Pool> pool, Parts parts);

  // The ids that it took. Those of tasks that were then refused stay unused.
  IdRange ids() const { return ids_; }
  bool durable() const;

  // Takes tasks in order, until one is not accepted. Those that have something to wait for join
  // the waiting list, and so do all if there is no policy; the rest are offered to the executor.
  struct Admitted {
    uint32_t count = 0;
    // The executor's word on the task after them, or none if the waiting list had no room for it.
    std::optional<Admission> next = Admission::kAccepted;
  };
  Admitted Admit(std::optional<OnFull> policy);

  // Ends admission with the first `count` tasks accepted. `claim` is held until they are stored.
  void Seal(uint32_t count, std::shared_ptr<SubmissionObserver> observer,
            RequestClaims::Claim claim);

  // Runs an accepted task outside the pool, and then calls `done`.
  void RunForCaller(uint32_t index, const std::function<void()>& done);

  // For a restored batch, once every pool has been restored.
  absl::Status ResumeDependencies();

  // Lets the tasks go on if they were waiting for a plugin that has now come.
  void LookForPlugin();

  // Cancels those of `tasks` that have not started, and asks the rest to stop. Returns whether any
  // was running.
  bool Cancel(IdRange tasks);

  // What ShutdownNow means for the tasks that the executor does not hold.
  void StopTasks();

  // Its pool is being deleted: tells those who wait for its tasks that these were cancelled.
  void DismissWatchers();

  // Whether it is held until some time to come.
  bool delayed() const;

  // The rest see a task from when it is stored until its outcome is.

  std::optional<TaskInfo> Find(TaskId id, size_t inline_limit) const;

  // Appends the tasks that match, until `tasks` is at the query's limit.
  void List(const TaskQuery& query, std::vector<TaskInfo>& tasks) const;

  // Calls `done` when the task's outcome is stored. Null if it is too late for that.
  Subscription Watch(TaskId id, size_t inline_limit, std::function<void(TaskInfo)> done);

  // Sends `observer` the outcomes that are stored from now on. Returns, by index, which those are.
  std::vector<bool> Follow(std::shared_ptr<SubmissionObserver> observer);

  std::unique_ptr<Recorder::Change> TakeChange() override;

 private:
  class Change;
  using Lock = std::unique_lock<spool::internal::Mutex>;

  class Job {
   public:
    Job(Batch* batch, uint32_t index) : batch_(batch), index_(index) {}
    void operator()() const { batch_->Run(index_, /*by_caller=*/false); }
    void Drop(DropReason reason) const { batch_->Drop(index_, reason); }

   private:
    Batch* batch_;
    uint32_t index_;
  };

  // What a task may wait for. It is WAITING, and holds a waiting place, while it has any of these.
  using Waits = uint8_t;
  static constexpr Waits kDelay = 1, kBackoff = 2, kKey = 4, kDependencies = 8, kRate = 16,
                         kPlugin = 32;

  struct Slot {
    TaskState state = TaskState::kQueued;  // What clients see: the last before the final one.
    Waits waits = 0;
    uint8_t queueings = 0;  // Tells its latest place in the queue from an earlier one.
    bool cancelled : 1 = false;
    bool began : 1 = false;    // It met its deadline to start.
    bool expired : 1 = false;  // It missed its deadline to start.
    bool rated : 1 = false;    // The rate limiter knows of it.
    bool finished : 1 = false;
    bool recorded : 1 = false;
  };

  // A task that is running, on its thread's stack.
  struct Attempt final : Reporter {
    Attempt(Batch& owner, uint32_t index, bool by_caller);
    void SetVersion(const std::string& given) override;
    void ReportProgress(uint64_t done, uint64_t total, std::string_view message) override;

    Batch& batch;
    const uint32_t index;
    const bool by_caller;
    StopSource& stop;
    const WallTime started;
    uint32_t number = 1;
    std::atomic<const std::string*> version = nullptr;
    std::optional<Progress> progress;  // Under the batch's mutex.
  };

  struct Retries {
    std::vector<RetriedAttempt> attempts;
    TimerId timer;
  };

  struct Watcher {
    size_t inline_limit = 0;
    std::function<void(TaskInfo)> done;
  };

  // A job that was handed to the executor with the mutex released.
  struct Queued {
    uint32_t index = 0;
    uint8_t queueing = 0;
    QueuePlace place;
  };

  // Functions that take the lock release it. Unless the caller owns the batch, it may then be gone.

  // batch.cc
  void Drop(uint32_t index, DropReason reason);
  void Expire();
  void NotePlaces(const std::vector<Queued>& queued);
  void EndEarly(Lock lock, const std::vector<uint32_t>& marked);
  void Publish(Lock lock);
  // These need the mutex.
  void StopAttempt(const Attempt& attempt, StopReason reason);
  bool FinishIfMarked(uint32_t index);
  void FinishUnstarted(uint32_t index, TaskState state, std::string error = "");
  void Finish(const Outcome& outcome, std::string& payload, const std::string* version);
  uint32_t AttemptsMade(uint32_t index) const;

  // batch_waiting.cc
  enum class Entry : uint8_t { kFree, kWaiting, kNoRoom };
  Waits SharedWaits() const;
  Entry Enter(uint32_t index, Waits waits, bool force);
  void LeaveKeyLine(uint32_t index);
  void ArmSharedWaits();
  void AwaitDependencies();
  void Unblock(Waits waits, uint32_t first, uint32_t count);
  std::function<void()> Unblocker(Waits waits, uint32_t first, uint32_t count);
  // These need the mutex.
  void WaitAgain(uint32_t index, Waits waits);
  void StopWaiting(uint32_t index);
  std::string DescribeWaits(uint32_t index) const;

  // batch_running.cc
  void Run(uint32_t index, bool by_caller);
  Verdict Invoke(Attempt& attempt, std::string& output);
  void TimeOut(uint32_t index, uint32_t number);
  // These need the mutex.
  bool MayStart(const Attempt& attempt);
  void Conclude(const Attempt& attempt, Verdict verdict, WallTime now, std::string& output);
  void Retry(const Attempt& attempt, TaskState state, WallTime now, const std::string& error);

  // batch_answers.cc
  void Committed(const LedgerEntry& entry);
  void FailedToStore(const absl::Status& cause);
  // These need the mutex.
  void SetState(uint32_t index, TaskState state);
  void AnnounceStored();
  bool Visible(TaskId id) const;
  TaskInfo DescribeLive(uint32_t index, size_t inline_limit) const;
  void AddDetails(TaskInfo& task, size_t inline_limit) const;

  const std::shared_ptr<Pool> pool_;  // First: the share, the ticket and the claim point into it.
  const IdRange ids_;
  const std::shared_ptr<const BatchBody> body_;
  const std::shared_ptr<Dependencies> dependencies_;
  std::atomic<const TaskType*> type_;
  BatchHeader header_;                 // Its count is final once the batch is sealed.
  Quota::Share input_bytes_;           // The recorder's thread gives it back.
  std::vector<KeyLines::Link> links_;  // Empty if there are no keys. The pool's lines guard them.

  mutable spool::internal::Mutex mutex_;
  std::vector<Slot> slots_;
  std::vector<QueuePlace> places_;
  std::vector<Attempt*> attempts_;
  std::map<uint32_t, Retries> retries_;
  Ledger ledger_;
  Ledger::Due published_ = Ledger::Due::kNot;  // What the recorder has been told.
  bool stored_ = false;
  bool stopping_ = false;
  Ticket ticket_;  // Taken before any task waits, and then never changed.
  TimerId delay_timer_;
  TimerId deadline_timer_;

  std::shared_ptr<SubmissionObserver> submitter_;  // Until it is told that the batch is stored.
  RequestClaims::Claim claim_;
  std::vector<std::shared_ptr<SubmissionObserver>> followers_;
  std::multimap<uint32_t, std::weak_ptr<Watcher>> watchers_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_BATCH_H_
