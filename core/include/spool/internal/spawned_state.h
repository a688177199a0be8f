// What ties the future of a spawned task to its job, so that waiting for the one can run the other.

#ifndef SPOOL_INTERNAL_SPAWNED_STATE_H_
#define SPOOL_INTERNAL_SPAWNED_STATE_H_

#include <memory>

#include "spool/internal/future_state.h"
#include "spool/task.h"

namespace spool::internal {

struct ReleaseSpawned {
  void operator()(SpawnedJob* job) const;
};

// One of a job's two owners. The other is the deque, and then the worker that runs it.
using SpawnedRef = std::unique_ptr<SpawnedJob, ReleaseSpawned>;

template <typename T>
struct SpawnedState final : FutureState<T> {
  SpawnedJob* Spawned() const override { return job.get(); }

  SpawnedRef job;
};

// Pushes `task` on this worker's deque and sets `job`, or else submits it to the common pool.
Receipt StartSpawned(Task task, SpawnedRef& job);

}  // namespace spool::internal

#endif  // SPOOL_INTERNAL_SPAWNED_STATE_H_
