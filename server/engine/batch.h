// The live tasks of one batch, from admission until the last outcome is stored. A queued task is
// only a pointer and an index in its executor's queue; all else about it is here.
//
// Exactly one party finishes a task: its batch while it waits, and its Job once it has been handed
// to an executor, which either runs the job or drops it. So a batch outlives its jobs.
//
// batch.cc takes tasks to their outcomes, and batch_answers.cc takes outcomes to clients.

#ifndef SPOOL_SERVER_ENGINE_BATCH_H_
#define SPOOL_SERVER_ENGINE_BATCH_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "server/engine/inputs.h"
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
    std::shared_ptr<const Inputs> inputs;  // One for each id.
    Quota::Share input_bytes;
    const TaskType* type = nullptr;  // Null if its plugin has gone since it was stored.
  };

  // Makes a batch live in its pool. It must then be offered or deferred, and sealed.
  static std::shared_ptr<Batch> Create(const std::shared_ptr<Pool>& pool, Parts parts);

  // Puts the unfinished tasks of a stored batch back into their pool.
  static void Restore(const std::shared_ptr<Pool>& pool, Parts parts,
                      const std::vector<Outcome>& stored);

  Batch(std::shared_ptr<Pool> pool, Parts parts);

  // The ids that it took. Those of tasks that were then refused stay unused.
  IdRange ids() const { return ids_; }

  // Offers tasks to the executor in order, until one is neither queued nor discarded.
  struct Offered {
    uint32_t count = 0;
    Admission next = Admission::kAccepted;  // The executor's word on the task after them.
  };
  Offered Offer(std::optional<OnFull> on_full);

  // Holds all the tasks as WAITING until they are due.
  void Defer(Ticket ticket, Quota::Share places);

  // Ends admission with the first `count` tasks accepted. `claim` is held until they are stored.
  void Seal(uint32_t count, std::shared_ptr<SubmissionObserver> observer,
            RequestClaims::Claim claim);

  // Runs an accepted task outside the pool, and then calls `done`.
  void RunForCaller(uint32_t index, std::function<void()> done);

  // Cancels those of `tasks` that have not started, and asks the rest to stop. Returns whether any
  // was running.
  bool Cancel(IdRange tasks);

  // What ShutdownNow means for the tasks that the executor does not hold.
  void StopTasks();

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
  class Job;
  class Change;
  using Lock = std::unique_lock<spool::internal::Mutex>;

  struct Slot {
    TaskState state = TaskState::kQueued;  // What clients see: the last before the final one.
    bool cancelled : 1 = false;
    bool finished : 1 = false;
    bool recorded : 1 = false;
  };

  // A task that is running, on its thread's stack.
  struct Attempt {
    uint32_t index = 0;
    StopSource& stop;
    WallTime started;
    bool by_caller = false;
  };

  struct Watcher {
    size_t inline_limit = 0;
    std::function<void(TaskInfo)> done;
  };

  void Run(uint32_t index, bool by_caller);
  void Drop(uint32_t index, DropReason reason);
  void QueueWaiting();
  void RemoveFromQueue(const std::vector<QueuePlace>& places);

  // These need the mutex.
  void Finish(const Outcome& outcome, std::string& payload);
  void FinishUnstarted(uint32_t index, TaskState state, std::string error = "");
  void FinishWaiting(uint32_t index, TaskState state);
  bool Visible(TaskId id) const;
  TaskInfo DescribeLive(uint32_t index, size_t inline_limit) const;

  // Unlocks, and has what was finished written. After that the batch may be gone at any moment.
  void Publish(Lock lock);

  void Committed(const LedgerEntry& entry);
  void FailedToStore(const absl::Status& cause);
  void AddInput(TaskInfo& task, size_t inline_limit) const;

  const std::shared_ptr<Pool> pool_;  // First: the shares, the ticket and the claim point into it.
  const IdRange ids_;
  const TaskType* const type_;
  const std::shared_ptr<const Inputs> inputs_;
  BatchHeader header_;        // Its count is final once the batch is sealed.
  Quota::Share input_bytes_;  // The recorder's thread gives it back.

  mutable spool::internal::Mutex mutex_;
  std::vector<Slot> slots_;
  std::vector<QueuePlace> places_;  // Offer writes it unlocked, before anyone may cancel.
  std::vector<const Attempt*> attempts_;
  Ledger ledger_;
  bool stored_ = false;
  bool stopping_ = false;

  // While tasks are waiting.
  Ticket ticket_;
  Quota::Share waiting_places_;
  TimerId timer_;

  std::shared_ptr<SubmissionObserver> submitter_;  // Until it is told that the batch is stored.
  RequestClaims::Claim claim_;
  std::vector<std::shared_ptr<SubmissionObserver>> followers_;
  std::multimap<uint32_t, std::weak_ptr<Watcher>> watchers_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_BATCH_H_
