// Task ids. They come from a block that the store has reserved ahead of time, so that none is
// reused after a crash and taking one never waits for a sync.

#ifndef SPOOL_SERVER_ENGINE_ID_ALLOCATOR_H_
#define SPOOL_SERVER_ENGINE_ID_ALLOCATOR_H_

#include <cstdint>
#include <mutex>
#include <optional>

#include "absl/status/status.h"
#include "server/engine/recorder.h"
#include "server/engine/task.h"
#include "spool/executor.h"

namespace spool::server {

class IdAllocator {
 public:
  // Enough that the second half lasts for seconds at full speed, while the next is reserved.
  static constexpr uint64_t kBlock = 20'000'000;

  IdAllocator(Recorder& recorder, ExecutorService& background)
      : recorder_(recorder), background_(background) {}

  // Reserves the first block, from the limit that the store holds.
  absl::Status Open(TaskId stored_limit);

  // The first of `count` consecutive ids. Empty if the store has fallen behind.
  std::optional<TaskId> Take(uint32_t count);

  // Above every id given out so far.
  TaskId next() const;

  // Gives the rest of the block back, so that a clean restart leaves no gap.
  void Close();

 private:
  absl::Status Extend();

  Recorder& recorder_;
  ExecutorService& background_;

  mutable std::mutex mutex_;
  TaskId next_ = 0;
  TaskId limit_ = 0;
  bool extending_ = false;
  bool closed_ = false;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_ID_ALLOCATOR_H_
