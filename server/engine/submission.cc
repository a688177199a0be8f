#include "server/engine/submission.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/engine/limits.h"
#include "server/engine/refusal.h"
#include "server/engine/replay.h"
#include "server/status_macros.h"

namespace spool::server {

Submission::Submission(PoolRegistry& pools, SubmitSpec spec,
                       std::shared_ptr<SubmissionObserver> observer)
    : pools_(pools),
      context_(pools.context()),
      spec_(std::move(spec)),
      inputs_(std::make_shared<Inputs>(std::move(spec_.inputs))),
      observer_(std::move(observer)),
      todo_{{.count = spec_.announced_bytes ? 1 : inputs_->size()}} {}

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
  inputs_ = std::make_shared<Inputs>(std::move(input));
  ClaimRequestId();
}

absl::Status Submission::Check() {
  if (todo_.back().count == 0) {
    return Refuse(Reason::kInvalid, "a submission needs at least one input, which may be empty");
  }
  if (inputs_->size() > kMaxBatchTasks) {
    return Refuse(Reason::kTooLarge, absl::StrCat("a submission may have at most ", kMaxBatchTasks,
                                                  " inputs: split it"));
  }
  if (spec_.request_id.size() > kMaxRequestIdBytes) {
    return Refuse(Reason::kInvalid,
                  absl::StrCat("a request id may have at most ", kMaxRequestIdBytes, " bytes"));
  }
  submitted_ = context_.Now();
  const Micros delay = spec_.at ? std::max(*spec_.at, submitted_) - submitted_
                                : spec_.delay.value_or(Micros::zero());
  SPOOL_RETURN_IF_ERROR(CheckDuration("a delay", delay));
  if (delay > Micros::zero()) due_ = submitted_ + delay;

  auto pool = pools_.Find(spec_.pool);
  if (!pool.ok()) return pool.status();
  pool_ = *std::move(pool);
  const auto type = context_.FindType(spec_.type);
  if (type.ok()) type_ = *type;
  return type.status();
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

absl::Status Submission::CheckOpen() const {
  SPOOL_RETURN_IF_ERROR(context_.CheckNotDraining());
  if (!pool_->accepting()) return pool_->ShutDownError();
  return pool_->recorder().Health();
}

void Submission::ReserveForUpload() {
  const size_t bytes = spec_.announced_bytes.value();
  if (const absl::Status status = CheckInputSize(bytes); !status.ok()) return GiveUp(status);
  // All of it at once: uploads that each held a part could wait for each other for ever.
  upload_bytes_ = pool_->input_budget().TakeUpTo(bytes);
  if (upload_bytes_.amount() == bytes) return observer_->OnReadyForInput();
  upload_bytes_ = {};
  if (const absl::Status status = CheckOpen(); !status.ok()) return GiveUp(status);
  if (!Blocks(pool_->settings())) return GiveUp(BudgetIsFull());
  pool_->input_budget().NotifyWhenFree(bytes, Resume(&Submission::ReserveForUpload));
}

void Submission::ClaimRequestId() {
  if (!spec_.request_id.empty()) {
    auto claim = pool_->claims().TryClaim(spec_.request_id, Resume(&Submission::ClaimRequestId));
    if (!claim) return;
    claim_ = std::move(claim);
    digest_ = Digest();
    if (const absl::Status status = AnswerRepeat(); !status.ok()) return GiveUp(status);
  }
  Admit();
}

uint64_t Submission::Digest() const {
  // Stored, so what goes into it must not change for a submission that means the same.
  const std::array<int64_t, 3> options = {spec_.delay.value_or(Micros::zero()).count(),
                                          spec_.at.value_or(WallTime()).time_since_epoch().count(),
                                          spec_.no_result};
  uint64_t digest = 0;
  const auto add = [&](const auto& part) {
    digest = XXH3_64bits_withSeed(part.data(), part.size() * sizeof(part[0]), digest);
  };
  add(spec_.type);
  add(options);
  add(inputs_->ends());
  add(inputs_->data());
  return digest;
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
    Replay(pool_, batch, observer_);
  }
  if (next < inputs_->size()) todo_.push_back({next, inputs_->size() - next});
  std::reverse(todo_.begin(), todo_.end());
  return absl::OkStatus();
}

void Submission::Admit() {
  while (!todo_.empty()) {
    if (const absl::Status status = CheckOpen(); !status.ok()) {
      RefuseRest(status);
    } else if (AdmitSome(todo_.back()) == Progress::kWait) {
      return;
    }
  }
  // The caller may keep this object until the outcomes are in, and must not keep these with it.
  upload_bytes_ = {};
  claim_ = nullptr;
  inputs_ = nullptr;
  observer_->OnAdmitted();
}

Submission::Progress Submission::AdmitSome(Span span) {
  const size_t first_bytes = inputs_->Bytes(span.first, 1);
  if (const absl::Status status = CheckInputSize(first_bytes); !status.ok()) {
    RefuseNext(1, status);
    return Progress::kGoOn;
  }
  Quota& budget = pool_->input_budget();
  Quota::Share bytes = upload_bytes_.amount() > 0
                           ? std::move(upload_bytes_)
                           : budget.TakeUpTo(inputs_->Bytes(span.first, span.count));
  span.count = inputs_->CountWithin(span.first, span.count, bytes.amount());
  if (span.count > 0) {
    return due_ ? Defer(span, std::move(bytes)) : Queue(span, std::move(bytes), pool_->settings());
  }
  bytes = {};
  if (Blocks(pool_->settings())) {
    budget.NotifyWhenFree(first_bytes, Resume(&Submission::Admit));
    return Progress::kWait;
  }
  RefuseNext(1, BudgetIsFull());  // A smaller input after it may still fit.
  return Progress::kGoOn;
}

Submission::Progress Submission::Queue(Span span, Quota::Share bytes,
                                       const PoolSettings& settings) {
  // A batch keeps all its inputs for as long as it lives, so it is made no larger than the room
  // that there seems to be. That is only a guess: the executor decides.
  const OnFull policy = Blocks(settings) ? OnFull::kBlock : settings.on_full.value();
  if (span.count > 1 && policy != OnFull::kDiscard && policy != OnFull::kDiscardOldest) {
    const size_t capacity = settings.queue_capacity.value();
    const size_t room = capacity - std::min(capacity, pool_->executor().Stats().queued);
    span.count = std::clamp<size_t>(room, 1, span.count);
  }
  const std::shared_ptr<Batch> batch = MakeBatch(span, std::move(bytes));
  if (!batch) return Progress::kGoOn;
  const auto [queued, next] = batch->Offer(policy);
  const uint32_t accepted = queued + (next == Admission::kCallerRuns ? 1 : 0);
  batch->Seal(accepted, observer_, claim_);
  Consume(accepted);

  switch (next) {
    case Admission::kAccepted:
    case Admission::kDiscarded:
      break;
    case Admission::kCallerRuns:
      batch->RunForCaller(queued, Resume(&Submission::Admit));
      return Progress::kWait;
    case Admission::kMustWait:
      pool_->executor().NotifyWhenRoom(Resume(&Submission::Admit));
      return Progress::kWait;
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
  return Progress::kGoOn;
}

Submission::Progress Submission::Defer(Span span, Quota::Share bytes) {
  Quota::Share places = pool_->waiting_places().TakeUpTo(span.count);
  span.count = places.amount();
  if (span.count == 0) {
    bytes = {};
    if (!Blocks(pool_->settings())) return RefuseRest(Full("its waiting list", "waiting_capacity"));
    pool_->waiting_places().NotifyWhenFree(1, Resume(&Submission::Admit));
    return Progress::kWait;
  }
  const std::shared_ptr<Batch> batch = MakeBatch(span, std::move(bytes));
  if (!batch) return Progress::kGoOn;
  // The batch is live before it has a ticket, so that a ShutdownNow misses neither.
  Ticket ticket = pool_->executor().Reserve();
  if (!ticket) {
    batch->Seal(0, nullptr, nullptr);
    return RefuseRest(pool_->ShutDownError());
  }
  batch->Defer(std::move(ticket), std::move(places));
  batch->Seal(span.count, observer_, claim_);
  Consume(span.count);
  return Progress::kGoOn;
}

std::shared_ptr<Batch> Submission::MakeBatch(Span span, Quota::Share bytes) {
  const std::optional<TaskId> first_id = context_.ids().Take(span.count);
  if (!first_id) {
    RefuseRest(Refuse(Reason::kStorageUnavailable,
                      "the journal has fallen behind in reserving task ids: try again shortly"));
    return nullptr;
  }
  bytes.ShrinkTo(inputs_->Bytes(span.first, span.count));
  return Batch::Create(
      pool_, {.header = {.first_id = *first_id,
                         .count = span.count,
                         .pool = spec_.pool,
                         .type = spec_.type,
                         .submitted = submitted_,
                         .due = due_,
                         .no_result = spec_.no_result,
                         .request_id = spec_.request_id,
                         .request_index = span.first,
                         .digest = digest_},
              .inputs = span.count == inputs_->size()
                            ? inputs_
                            : std::make_shared<Inputs>(inputs_->Slice(span.first, span.count)),
              .input_bytes = std::move(bytes),
              .type = type_});
}

bool Submission::Blocks(const PoolSettings& settings) const {
  return spec_.wait_for_room || settings.on_full == OnFull::kBlock;
}

absl::Status Submission::Full(const char* what, const char* setting) const {
  return Refuse(Reason::kPoolFull,
                absl::StrCat("pool ", Quoted(spec_.pool), " is full, with no room in ", what,
                             ": try again later, wait for room, or raise its ", setting));
}

absl::Status Submission::BudgetIsFull() const { return Full("its input budget", "input_budget"); }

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

Submission::Progress Submission::RefuseRest(const absl::Status& why) {
  while (!todo_.empty()) RefuseNext(todo_.back().count, why);
  return Progress::kGoOn;
}

void Submission::GiveUp(const absl::Status& why) {
  RefuseRest(why);
  Admit();
}

std::function<void()> Submission::Resume(void (Submission::*step)()) {
  return [&context = context_, weak = weak_from_this(), step] {
    context.Post([weak, step] {
      if (const auto self = weak.lock()) ((*self).*step)();
    });
  };
}

}  // namespace spool::server
