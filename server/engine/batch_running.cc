// One attempt at a task, from the moment that a thread takes it to its outcome or its retry.

#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "server/engine/backoff.h"
#include "server/engine/batch.h"
#include "server/engine/limits.h"
#include "server/engine/pool.h"

namespace spool::server {

namespace {

// The state in which an attempt ends. If it was stopped, the reason replaces what it made.
TaskState Judge(Verdict verdict, StopReason reason, Micros timeout, std::string& output) {
  if (verdict == Verdict::kSucceeded) return TaskState::kSucceeded;
  if (verdict != Verdict::kStopped) return TaskState::kFailed;
  if (reason == StopReason::kTimedOut) {
    output = "timed out after " + absl::FormatDuration(absl::FromChrono(timeout));
    return TaskState::kTimedOut;
  }
  output = reason == StopReason::kShutdown ? "stopped because the pool was shut down"
                                           : "cancelled while it ran";
  return TaskState::kCancelled;
}

double Chance() {
  thread_local std::minstd_rand random(std::random_device{}());
  return std::uniform_real_distribution<double>()(random);
}

}  // namespace

Batch::Attempt::Attempt(Batch& owner, uint32_t index, bool by_caller)
    : batch(owner),
      index(index),
      by_caller(by_caller),
      stop(this_task::Stop()),
      started(owner.pool_->context().Now()) {}

void Batch::Attempt::SetVersion(const std::string& given) {
  version.store(&given, std::memory_order_release);
}

void Batch::Attempt::ReportProgress(uint64_t done, uint64_t total, std::string_view message) {
  Progress latest{done, total, std::string(message)};
  const Lock lock(batch.mutex_);
  progress = std::move(latest);
}

void Batch::Run(uint32_t index, bool by_caller) {
  Attempt attempt(*this, index, by_caller);
  Lock lock(mutex_);
  if (!MayStart(attempt)) return Publish(std::move(lock));
  attempt.number = AttemptsMade(index) + 1;
  attempts_.push_back(&attempt);
  SetState(index, TaskState::kRunning);
  if (header_.options.start_by && !slots_[index].began) {
    slots_[index].began = true;
    ledger_.marks().started.push_back(ids_.first + index);
    Publish(std::move(lock));
  }
  lock = {};

  // A thread runs one task at a time, so small results can share one buffer.
  thread_local std::string output;
  output.clear();
  const Verdict verdict = Invoke(attempt, output);
  const WallTime now = pool_->context().Now();

  lock = Lock(mutex_);
  std::erase(attempts_, &attempt);
  Conclude(attempt, verdict, now, output);
  Publish(std::move(lock));
  if (output.capacity() > kMiB) std::string().swap(output);
}

// If it may not, the task has been finished or sent to wait.
bool Batch::MayStart(const Attempt& attempt) {
  const uint32_t index = attempt.index;
  Slot& slot = slots_[index];
  const TaskOptions& options = header_.options;
  if (options.start_by && attempt.started > *options.start_by && !slot.began) {
    slot.expired = true;  // The timer is on its way.
  }
  if (FinishIfMarked(index)) return false;
  if (stopping_) {
    FinishUnstarted(index, TaskState::kReturned);
    return false;
  }
  RateLimiter& limiter = pool_->rate_limiter();
  if (!limiter.limited() && !slot.rated) return true;
  // With no ticket to be had, the pool is stopping or the task is outside it: it cannot wait.
  if (!ticket_) ticket_ = pool_->executor().Reserve();
  slot.rated = ticket_ && !limiter.TryStart({options.priority, ids_.first + index},
                                            Unblocker(kRate, index, 1));
  if (slot.rated) WaitAgain(index, kRate);
  return !slot.rated;
}

Verdict Batch::Invoke(Attempt& attempt, std::string& output) {
  Invocation invocation{.task_id = ids_.first + attempt.index,
                        .input = body_->inputs[attempt.index],
                        .stop = attempt.stop.Token(),
                        .max_output_bytes = kMaxOutputBytes,
                        .attempt = attempt.number,
                        .sandbox = pool_->sandbox(),
                        .reporter = &attempt,
                        .pool = header_.pool,
                        .request_id = header_.request_id,
                        .request_index = header_.request_index + attempt.index};
  const TaskOptions& options = header_.options;
  std::string appended;
  if (options.append_results) {
    absl::StatusOr<std::string> whole = dependencies_->AppendResults(invocation.input);
    if (!whole.ok()) {
      output = std::string(whole.status().message());
      return absl::IsUnavailable(whole.status()) ? Verdict::kRetryableError
                                                 : Verdict::kPermanentError;
    }
    invocation.input = appended = *std::move(whole);
  }
  const TaskType& type = *type_.load(std::memory_order_acquire);
  if (options.timeout == Micros::zero()) return type.Run(invocation, output);

  Context& context = pool_->context();
  const TimerId timer = context.After(
      options.timeout, [weak = weak_from_this(), index = attempt.index, number = attempt.number] {
        if (const auto batch = weak.lock()) batch->TimeOut(index, number);
      });
  const Verdict verdict = type.Run(invocation, output);
  context.CancelTimer(timer);
  return verdict;
}

void Batch::TimeOut(uint32_t index, uint32_t number) {
  const Lock lock(mutex_);
  for (const Attempt* attempt : attempts_) {
    if (attempt->index == index && attempt->number == number) {
      attempt->stop.RequestStop(StopReason::kTimedOut);
    }
  }
}

void Batch::Conclude(const Attempt& attempt, Verdict verdict, WallTime now, std::string& output) {
  const TaskOptions& options = header_.options;
  const StopReason reason = attempt.stop.Token().Reason();
  const bool client_stopped = stopping_ || slots_[attempt.index].cancelled;
  // A task that the drain interrupts has no outcome, and runs again at the next start.
  if (verdict == Verdict::kStopped && reason == StopReason::kShutdown && !client_stopped &&
      pool_->context().interrupting()) {
    return;
  }
  const TaskState state = Judge(verdict, reason, options.timeout, output);
  if ((verdict == Verdict::kRetryableError || state == TaskState::kTimedOut) &&
      attempt.number <= options.retries && !client_stopped) {
    return Retry(attempt, state, now, output);
  }
  const Outcome outcome{.index = attempt.index,
                        .size = static_cast<uint32_t>(output.size()),
                        .attempts = attempt.number,
                        .state = state,
                        .ran = true,
                        .caller_ran = attempt.by_caller,
                        .released = options.no_result && state == TaskState::kSucceeded,
                        .started = attempt.started,
                        .finished = now};
  if (outcome.released) output.clear();
  Finish(outcome, output, attempt.version.load(std::memory_order_acquire));
}

void Batch::Retry(const Attempt& attempt, TaskState state, WallTime now, const std::string& error) {
  const RetriedAttempt retried{
      .task = ids_.first + attempt.index,
      .number = attempt.number,
      .state = state,
      .error = error,
      .started = attempt.started,
      .finished = now,
      .retry_at = now + Backoff(header_.options.backoff, attempt.number, Chance())};
  retries_[attempt.index].attempts.push_back(retried);
  ledger_.Add(retried);
  WaitAgain(attempt.index, kBackoff);
}

}  // namespace spool::server
