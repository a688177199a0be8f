// How the engine answers. Every callback may come from any thread, and must not block.

#ifndef SPOOL_SERVER_ENGINE_OBSERVER_H_
#define SPOOL_SERVER_ENGINE_OBSERVER_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/status.h"
#include "server/engine/records.h"

namespace spool::server {

// Keeps something that waits alive: destroying it abandons the wait. A callback that has already
// begun may still be running then, so callbacks must own what they use.
using Subscription = std::shared_ptr<void>;

// Hears what becomes of one submission. Each input is covered by one call of OnAccepted or
// OnRefused, and each accepted task then by one of OnOutcomes, if those are wanted. Calls may
// overlap.
class SubmissionObserver {
 public:
  virtual ~SubmissionObserver() = default;

  // False if ids and refusals are all it wants, or if nobody listens any more.
  virtual bool WantsOutcomes() const = 0;

  // The tasks are stored.
  virtual void OnAccepted(const BatchHeader& batch) = 0;
  virtual void OnRefused(uint32_t index, uint32_t count, const absl::Status& why) = 0;

  // The outcomes are stored.
  virtual void OnOutcomes(const BatchHeader& batch, const OutcomeBlock& block) = 0;

  // Outcomes that were stored earlier cannot be read back, and will not come.
  virtual void OnLost(const absl::Status& why) = 0;

  // Every input has had its turn, so the caller is no longer held. Answers may still be on the way.
  virtual void OnAdmitted() {}

  // Room is set aside for an announced input: see Submission::Supply.
  virtual void OnReadyForInput() {}
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_OBSERVER_H_
