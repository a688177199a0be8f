// One client message on its way into a pool: checks it, answers what its request id has been
// answered before, and offers the rest to the executor as batches. When it has to wait, for room or
// for a task that runs in its name, it holds no thread.

#ifndef SPOOL_SERVER_ENGINE_SUBMISSION_H_
#define SPOOL_SERVER_ENGINE_SUBMISSION_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "server/engine/batch.h"
#include "server/engine/dependencies.h"
#include "server/engine/observer.h"
#include "server/engine/pool.h"
#include "server/engine/pool_registry.h"
#include "server/engine/submit_spec.h"

namespace spool::server {

// Destroying a submission that is waiting abandons the inputs that have not had their turn.
class Submission : public std::enable_shared_from_this<Submission> {
 public:
  Submission(PoolRegistry& pools, SubmitSpec spec, std::shared_ptr<SubmissionObserver> observer);

  // The observer may be called before these return.
  void Start();
  // The announced input, in answer to OnReadyForInput.
  void Supply(std::string input);

 private:
  // Inputs, by their place in the submission.
  struct Span {
    uint32_t first = 0;
    uint32_t count = 0;
  };

  // What one attempt to admit inputs comes to. After kWait another thread may be at work already.
  enum class Step : uint8_t { kGoOn, kWait };

  absl::Status Check();
  absl::Status CheckInputSize(size_t bytes) const;
  absl::Status CheckOpen();
  bool RepeatsRequest() const;
  void ReserveForUpload();
  void ClaimRequestId();
  absl::Status AnswerRepeat();
  void FollowDependencies();
  void Admit();
  Step AdmitSome(Span span);
  Step AdmitBatch(Span span, Quota::Share bytes, const PoolSettings& settings);
  Step WaitingListIsFull(const PoolSettings& settings);
  Step AwaitBudget(size_t bytes, void (Submission::*next)());
  std::shared_ptr<Batch> MakeBatch(Span span, Quota::Share bytes);

  bool Blocks(const PoolSettings& settings) const;

  absl::Status Full(const char* what, const char* setting) const;

  void Consume(uint32_t count);
  void RefuseNext(uint32_t count, const absl::Status& why);
  Step RefuseRest(const absl::Status& why);
  void GiveUp(const absl::Status& why);

  // A callback that carries on with `next`, on a background thread, unless this was abandoned.
  std::function<void()> Resume(void (Submission::*next)());

  PoolRegistry& pools_;
  Context& context_;
  SubmitSpec spec_;  // Its body moves out when admission begins.
  std::shared_ptr<const BatchBody> body_;
  const std::shared_ptr<SubmissionObserver> observer_;

  std::shared_ptr<Pool> pool_;
  const TaskType* type_ = nullptr;
  WallTime submitted_;
  TaskOptions options_;
  std::shared_ptr<Dependencies> dependencies_;
  uint64_t digest_ = 0;
  RequestClaims::Claim claim_;
  Quota::Share upload_bytes_;
  Turnstile::Place place_;
  // Of the pool's quotas, from before it was last found open: a later change must end a wait.
  uint64_t budget_version_ = 0;
  uint64_t waiting_list_version_ = 0;
  std::vector<Span> todo_;  // The next to be admitted is last.
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_SUBMISSION_H_
