// Each thread's note of the task that it is running, in memory that outlasts the process.

#ifndef SPOOL_SERVER_PLUGINS_TASK_NOTE_H_
#define SPOOL_SERVER_PLUGINS_TASK_NOTE_H_

#include <atomic>
#include <cstdint>
#include <span>

namespace spool::server {

// A task that ran before it was stored comes back under another id, but with the same `request`.
struct TaskIdentity {
  uint64_t id = 0;       // 0 for no task.
  uint64_t request = 0;  // A hash of its pool, request id and index; 0 without a request id.
  uint64_t code = 0;     // A digest of the code that runs it.
};

// Only one thread writes to a slot. It has a cache line to itself, so that noting costs 3 stores.
struct alignas(64) NoteSlot {
  static constexpr int32_t kExited = -1;

  std::atomic<uint64_t> id;
  std::atomic<uint64_t> request;
  std::atomic<uint64_t> code;
  std::atomic<int32_t> fatal;  // The signal by which this thread ended the process, or kExited.
  std::atomic<bool> asleep;
  std::atomic<bool> taken;
};

// From here on threads keep their notes in `slots`, which start as zeros and must stay mapped for
// good. A thread that ends the process during a task, by a fatal signal or exit(), marks its slot.
void KeepNotesIn(std::span<NoteSlot> slots);

// Notes a task on the calling thread for as long as it lasts. Notes nest, since a thread that waits
// in a join may run another task's fork. `task` must outlive the note.
class TaskNote {
 public:
  explicit TaskNote(const TaskIdentity* task) noexcept : outer_(noted) { Write(task); }
  TaskNote(const TaskNote&) = delete;
  TaskNote& operator=(const TaskNote&) = delete;
  ~TaskNote() { Write(outer_); }

  // The calling thread's innermost, or null.
  static const TaskIdentity* Current() { return noted; }

  // While a thread sleeps in the host, it is unlikely to be what brings the process down.
  static void SetAsleep(bool asleep) {
    if (slot != nullptr) slot->asleep.store(asleep, std::memory_order_relaxed);
  }

 private:
  class Lease;
  friend void KeepNotesIn(std::span<NoteSlot> slots);

  static void Write(const TaskIdentity* task) {
    if (slot == nullptr) [[unlikely]] {
      TakeSlot();
    }
    noted = task;
    slot->request.store(task != nullptr ? task->request : 0, std::memory_order_relaxed);
    slot->code.store(task != nullptr ? task->code : 0, std::memory_order_relaxed);
    slot->id.store(task != nullptr ? task->id : 0, std::memory_order_relaxed);
  }

  static void TakeSlot();
  static void Blame(int32_t fatal);

  static inline constinit thread_local const TaskIdentity* noted = nullptr;
  static inline constinit thread_local NoteSlot* slot = nullptr;

  const TaskIdentity* outer_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_TASK_NOTE_H_
