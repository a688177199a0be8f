#include "server/engine/submission.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/engine/limits.h"
#include "server/engine/refusal.h"
#include "server/engine/repeat.h"
#include "server/status_macros.h"

namespace spool::server {

Submission::Submission(PoolRegistry& pools, SubmitSpec spec,
                       std::shared_ptr<SubmissionObserver> observer)
    : pools_(pools),
      context_(pools.context()),
      spec_(std::move(spec)),
      observer_(std::move(observer)),
      todo_{{.count = spec_.count()}} {}

void Submission::Start() {
  if (const absl::Status status = Check(); !status.ok()) {
    GiveUp(status);
  } else if (spec_.announced_bytes) {
    ReserveForUpload();
  } else {
    ClaimRequestId();
  }
}

void Submission::Supply(std::string input) {
  spec_.body.inputs = Inputs(std::move(input));
  ClaimRequestId();
}

absl::Status Submission::Check() {
  SPOOL_ASSIGN_OR_RETURN(pool_, pools_.Find(spec_.pool));
  SPOOL_ASSIGN_OR_RETURN(type_, context_.FindType(spec_.type));
  submitted_ = context_.Now();
  SPOOL_ASSIGN_OR_RETURN(options_, OptionsOf(spec_, pool_->settings(), submitted_));
  return absl::OkStatus();
}

absl::Status Submission::CheckInputSize(size_t bytes) const {
  const size_t budget = pool_->input_budget().limit();
  if (bytes <= std::min(budget, kMaxInputBytes)) return absl::OkStatus();
  return Refuse(Reason::kTooLarge,
                absl::StrCat("an input of ", bytes, " bytes is over ",
                             bytes > kMaxInputBytes
                                 ? absl::StrCat("the limit of ", kMaxInputBytes / kMiB, " MiB")
                                 : absl::StrCat("the pool's input_budget of ", budget, " bytes")));
}

absl::Status Submission::CheckOpen() {
  budget_version_ = pool_->input_budget().version();
  waiting_list_version_ = pool_->waiting_places().version();
  SPOOL_RETURN_IF_ERROR(context_.CheckNotDraining());
  if (!pool_->accepting()) return pool_->ShutDownError();
  return pool_->recorder().Health();
}

bool Submission::RepeatsRequest() const {
  const auto earlier = pool_->recorder().store().FindRequest(pool_->name(), spec_.request_id);
  return earlier.ok() && !earlier->empty();
}

void Submission::ReserveForUpload() {
  const size_t bytes = spec_.announced_bytes.value();
  // A repeat needs no room, and must not be refused as if its task had never been accepted.
  if (bytes > kMaxInputBytes || !RepeatsRequest()) {
    absl::Status status = CheckOpen();
    status.Update(CheckInputSize(bytes));
    if (!status.ok()) return GiveUp(status);
    // All of it at once: uploads that each held a part could wait for each other for ever.
    upload_bytes_ = pool_->input_budget().TakeUpTo(bytes);
    if (upload_bytes_.amount() < bytes) {
      upload_bytes_ = {};
      if (AwaitBudget(bytes, &Submission::ReserveForUpload) == Step::kGoOn) Admit();
      return;
    }
  }
  place_.Leave();
  observer_->OnReadyForInput();
}

void Submission::ClaimRequestId() {
  if (!spec_.request_id.empty()) {
    auto claim = pool_->claims().TryClaim(spec_.request_id, Resume(&Submission::ClaimRequestId));
    if (!claim) return;
    claim_ = std::move(claim);
    digest_ = Digest(spec_);
    if (const absl::Status status = AnswerRepeat(); !status.ok()) return GiveUp(status);
  }
  body_ = std::make_shared<BatchBody>(std::move(spec_.body));
  if (options_.has_dependencies && !todo_.empty()) return Resume(&Submission::FollowDependencies)();
  Admit();
}

// It may read the store, so it is not for the thread that received the submission.
void Submission::FollowDependencies() {
  dependencies_ = std::make_shared<Dependencies>(pools_, body_->after, options_.after_any_outcome);
  const absl::Status status = dependencies_->Follow(pool_->recorder().store().durable());
  if (!status.ok()) RefuseRest(status);
  Admit();
}

absl::Status Submission::AnswerRepeat() {
  const auto earlier = pool_->recorder().store().FindRequest(pool_->name(), spec_.request_id);
  if (!earlier.ok()) {
    return Refuse(Reason::kStorageUnavailable, std::string(earlier.status().message()));
  }
  if (earlier->empty()) return absl::OkStatus();
  if (earlier->front().digest != digest_) {
    return Refuse(Reason::kRequestIdReused,
                  absl::StrCat("request id ", Quoted(spec_.request_id),
                               " was used before with another type, input or options: give each "
                               "submission an id of its own"));
  }
  todo_.clear();
  uint32_t next = 0;
  for (const BatchHeader& batch : *earlier) {
    if (batch.request_index > next) todo_.push_back({next, batch.request_index - next});
    next = batch.request_index + batch.count;
    AnswerAgain(pool_, batch, observer_);
  }
  if (next < spec_.count()) todo_.push_back({next, spec_.count() - next});
  std::reverse(todo_.begin(), todo_.end());
  return absl::OkStatus();
}

void Submission::Admit() {
  while (!todo_.empty()) {
    if (const absl::Status status = CheckOpen(); !status.ok()) {
      RefuseRest(status);
    } else if (AdmitSome(todo_.back()) == Step::kWait) {
      return;
    }
  }
  // The caller may keep this object until the outcomes are in, and must not keep these with it.
  upload_bytes_ = {};
  place_.Leave();
  claim_ = nullptr;
  body_ = nullptr;
  observer_->OnAdmitted();
}

Submission::Step Submission::AdmitSome(Span span) {
  const size_t first_bytes = body_->inputs.Bytes(span.first, 1);
  if (const absl::Status status = CheckInputSize(first_bytes); !status.ok()) {
    RefuseNext(1, status);
    return Step::kGoOn;
  }
  Quota& budget = pool_->input_budget();
  Quota::Share bytes = upload_bytes_.amount() > 0
                           ? std::move(upload_bytes_)
                           : budget.TakeUpTo(body_->inputs.Bytes(span.first, span.count));
  span.count = body_->inputs.CountWithin(span.first, span.count, bytes.amount());
  if (span.count > 0) return AdmitBatch(span, std::move(bytes), pool_->settings());
  bytes = {};
  return AwaitBudget(first_bytes, &Submission::Admit);
}

Submission::Step Submission::AwaitBudget(size_t bytes, void (Submission::*next)()) {
  if (!Blocks(pool_->settings())) {
    // A smaller input after it may still fit.
    RefuseNext(1, Full("its input budget", "input_budget"));
    return Step::kGoOn;
  }
  if (place_.Reach(pool_->held().for_budget, Resume(next))) {
    pool_->input_budget().NotifyWhenFree(bytes, budget_version_, Resume(next));
  }
  return Step::kWait;
}

Submission::Step Submission::AdmitBatch(Span span, Quota::Share bytes,
                                        const PoolSettings& settings) {
  // Tasks that the rate limit holds back leave the queue for the waiting list.
  if (pool_->rate_limiter().backed_up() && !pool_->waiting_places().HasRoom()) {
    return WaitingListIsFull(settings);
  }

  // A batch keeps all its inputs for as long as it lives, so it is made no larger than the room
  // that there seems to be. That is only a guess: the executor decides.
  const OnFull policy = Blocks(settings) ? OnFull::kBlock : settings.on_full.value();
  const auto fit = [&](size_t capacity, size_t used) {
    span.count = std::clamp<size_t>(capacity - std::min(capacity, used), 1, span.count);
  };
  const bool all_wait = options_.due || (dependencies_ && !dependencies_->met());
  if (all_wait || options_.has_keys) {
    fit(settings.waiting_capacity.value(), pool_->waiting_places().used());
  }
  if (!all_wait && span.count > 1 && policy != OnFull::kDiscard &&
      policy != OnFull::kDiscardOldest) {
    fit(settings.queue_capacity.value(), pool_->executor().Stats().queued);
  }
  const std::shared_ptr<Batch> batch = MakeBatch(span, std::move(bytes));
  if (!batch) return Step::kGoOn;
  const auto [queued, next] = batch->Admit(spec_.replay ? std::nullopt : std::optional(policy));
  const uint32_t accepted = queued + (next == Admission::kCallerRuns ? 1 : 0);
  batch->Seal(accepted, observer_, claim_);
  Consume(accepted);

  if (!next) return WaitingListIsFull(settings);
  switch (*next) {
    case Admission::kAccepted:
    case Admission::kDiscarded:
      break;
    case Admission::kCallerRuns:
      place_.Leave();
      batch->RunForCaller(queued, Resume(&Submission::Admit));
      return Step::kWait;
    case Admission::kMustWait:
      if (place_.Reach(pool_->held().for_queue, Resume(&Submission::Admit))) {
        pool_->executor().NotifyWhenRoom(Resume(&Submission::Admit));
      }
      return Step::kWait;
    case Admission::kRejected:
      // The rest arrived at the same moment, and so meet the same full pool.
      return RefuseRest(Full("its queue", "queue_capacity"));
    case Admission::kShutDown:
      return RefuseRest(pool_->ShutDownError());
    case Admission::kNoThread:
      return RefuseRest(Refuse(Reason::kNoThread,
                               "the pool has no thread and the system would not start one: raise "
                               "the daemon's limit on threads, or shrink other pools"));
  }
  return Step::kGoOn;
}

Submission::Step Submission::WaitingListIsFull(const PoolSettings& settings) {
  if (!Blocks(settings)) return RefuseRest(Full("its waiting list", "waiting_capacity"));
  if (place_.Reach(pool_->held().for_waiting_list, Resume(&Submission::Admit))) {
    pool_->waiting_places().NotifyWhenFree(1, waiting_list_version_, Resume(&Submission::Admit));
  }
  return Step::kWait;
}

std::shared_ptr<Batch> Submission::MakeBatch(Span span, Quota::Share bytes) {
  const std::optional<TaskId> first_id = context_.ids().Take(span.count);
  if (!first_id) {
    RefuseRest(Refuse(Reason::kStorageUnavailable,
                      "the journal has fallen behind in reserving task ids: try again shortly"));
    return nullptr;
  }
  bytes.ShrinkTo(body_->inputs.Bytes(span.first, span.count));
  return Batch::Create(
      pool_, {.header = {.first_id = *first_id,
                         .count = span.count,
                         .pool = spec_.pool,
                         .type = spec_.type,
                         .submitted = submitted_,
                         .options = options_,
                         .request_id = spec_.request_id,
                         .request_index = span.first,
                         .digest = digest_},
              .body = span.count == body_->inputs.size()
                          ? body_
                          : std::make_shared<BatchBody>(body_->Slice(span.first, span.count)),
              .input_bytes = std::move(bytes),
              .type = type_,
              .dependencies = dependencies_});
}

bool Submission::Blocks(const PoolSettings& settings) const {
  return !spec_.replay && (spec_.wait_for_room || settings.on_full == OnFull::kBlock);
}

absl::Status Submission::Full(const char* what, const char* setting) const {
  return Refuse(Reason::kPoolFull,
                absl::StrCat("pool ", Quoted(spec_.pool), " is full, with no room in ", what,
                             ": try again later, wait for room, or raise its ", setting));
}

void Submission::Consume(uint32_t count) {
  Span& span = todo_.back();
  span.first += count;
  span.count -= count;
  if (span.count == 0) todo_.pop_back();
}

void Submission::RefuseNext(uint32_t count, const absl::Status& why) {
  const std::optional<Reason> reason = ReasonOf(why);
  if (reason == Reason::kPoolFull || reason == Reason::kPoolShutDown) pool_->CountRejected(count);
  observer_->OnRefused(todo_.back().first, count, why);
  Consume(count);
}

Submission::Step Submission::RefuseRest(const absl::Status& why) {
  while (!todo_.empty()) RefuseNext(todo_.back().count, why);
  return Step::kGoOn;
}

void Submission::GiveUp(const absl::Status& why) {
  RefuseRest(why);
  Admit();
}

std::function<void()> Submission::Resume(void (Submission::*next)()) {
  return [&context = context_, weak = weak_from_this(), next] {
    context.Post([weak, next] {
      if (const auto self = weak.lock()) ((*self).*next)();
    });
  };
}

}  // namespace spool::server
