#include "client/cpp/pool_stream.h"

#include <grpcpp/alarm.h>
#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "client/cpp/status.h"
#include "client/cpp/task_options.h"

namespace spool::client::internal {
namespace {

constexpr size_t kMaxUnsentBytes = size_t{8} << 20;
// How long releases wait for a batch to ride with.
constexpr std::chrono::milliseconds kReleaseDelay{50};

grpc::Slice ToSlice(std::string bytes) {
  auto* owner = new std::string(std::move(bytes));
  return {owner->data(), owner->size(), [](void* text) { delete static_cast<std::string*>(text); },
          owner};
}

}  // namespace

struct PoolStream::Call {
  grpc::ClientContext context;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<grpc::ByteBuffer, v1::StreamResponse>> stream;
  // Reused, so that reading a small result allocates nothing.
  v1::StreamResponse response;
  grpc::Status status;
  grpc::Alarm release_alarm;
};

PoolStream::PoolStream(std::shared_ptr<Connection> connection, std::string pool)
    : connection_(std::move(connection)),
      call_(std::make_unique<Call>()),
      outbox_(std::move(pool)) {}

PoolStream::~PoolStream() = default;

void PoolStream::Start() {
  connection_->channel.Prepare(call_->context);
  grpc::TemplatedGenericStub<grpc::ByteBuffer, v1::StreamResponse> stub(connection_->channel.get());
  call_->stream =
      stub.PrepareCall(&call_->context, "/spool.v1.TaskService/Stream", connection_->loop.queue());
  call_->stream->StartCall(Then(&PoolStream::OnStarted));
}

BatchEntry PoolStream::Submit(Lock& lock, std::string_view type, std::string_view input,
                              const TaskOptions& options, std::string_view key) {
  if (input.size() > kMaxInputSize) {
    return Refuse(type,
                  Refused(absl::StatusCode::kResourceExhausted, v1::REASON_TOO_LARGE,
                          absl::StrCat("an input of ", input.size(), " bytes is over the limit of ",
                                       kMaxInputSize >> 20, " MiB; split it")));
  }
  if (const char* mistake = FindMistake(options, key)) {
    return Refuse(type, Refused(absl::StatusCode::kInvalidArgument, v1::REASON_INVALID, mistake));
  }
  // While the lock is let go, the stream may end and the client may drop it.
  std::shared_ptr<PoolStream> keep_alive;
  if (outbox_.bytes() >= kMaxUnsentBytes) {
    keep_alive = shared_from_this();
    connection_->loop.RunUntil(lock, [&] { return outbox_.bytes() < kMaxUnsentBytes || ended_; });
  }
  if (!refusal_.ok()) return Refuse(type, refusal_);

  const std::shared_ptr<Batch>& open = outbox_.open();
  if (open && (open->type() != type || open->options() != options || Outbox::NeedsChunks(input))) {
    SealOpenBatch();
  }
  if (!open) outbox_.Open(std::make_shared<Batch>(shared_from_this(), type, options));
  BatchEntry entry{.batch = open, .index = outbox_.Add(input, key)};
  if (outbox_.Full()) {
    SealOpenBatch();
    // A caller that only submits still does its own share of the work.
    connection_->loop.Poll(lock);
  } else if (ledger_.AllAnswered() || !options.request_id.empty()) {
    SealOpenBatch();
  }
  return entry;
}

bool PoolStream::Await(const Batch& batch, uint32_t index, Stage stage, Deadline deadline) {
  Lock lock = connection_->loop.Acquire();
  if (!batch.sealed()) SealOpenBatch();
  const std::function<bool()> reached = [&] { return batch.Reached(index, stage); };
  EventLoop& loop = connection_->loop;
  if (batch.size() > 1 || ledger_.outstanding() > 1) return loop.RunUntil(lock, reached, deadline);

  const Deadline soon = DeadlineAfter(connection_->busy_wait);
  if (answers_quickly_) loop.Spin(lock, reached, std::min(soon, deadline));
  const bool in_time = loop.RunUntil(lock, reached, deadline);
  answers_quickly_ = in_time && std::chrono::steady_clock::now() < soon;
  return in_time;
}

void PoolStream::Release(const IdRanges& ids) {
  const std::lock_guard lock(releases_mutex_);
  if (!takes_releases_) return;
  releases_.insert(releases_.end(), ids.begin(), ids.end());
  if (std::exchange(release_alarm_set_, true)) return;
  call_->release_alarm.Set(connection_->loop.queue(), ToTimespec(DeadlineAfter(kReleaseDelay)),
                           Then(&PoolStream::OnReleasesDue));
}

absl::Status PoolStream::CancelAll(Lock& lock, Deadline deadline) {
  const absl::Status cancelled = AllCancelled();
  StopAccepting(cancelled);
  if (outbox_.open()) ledger_.Add(outbox_.Seal());
  ledger_.Withdraw(outbox_.DropUnsent(), cancelled);

  // The daemon does not read this stream while it holds a submission, so the cancels go by another.
  // The room that they make lets held tasks in, whose ids are then cancelled in their turn.
  absl::Status status;
  const auto can_go_on = [&] { return ledger_.HasUnfinished() || ledger_.AllAnswered(); };
  while (status.ok() && (ledger_.HasUnfinished() || !ledger_.AllAnswered())) {
    if (!connection_->loop.RunUntil(lock, can_go_on, deadline)) {
      status = absl::DeadlineExceededError("the daemon has not answered some submissions");
    } else if (const IdRanges ids = ledger_.TakeUnfinished(); !ids.empty()) {
      lock.unlock();
      status = connection_->admin.CancelTasks(ids, deadline - std::chrono::steady_clock::now());
      lock.lock();
    }
  }
  Abort(cancelled);
  connection_->loop.RunUntil(lock, [&] { return ended_; });
  return status;
}

void PoolStream::Close(Lock& lock) {
  const absl::Status closed =
      absl::CancelledError("the client was closed before the task finished; the task goes on");
  StopAccepting(closed);
  SealOpenBatch();
  connection_->loop.RunUntil(lock, [&] { return ledger_.AllAnswered(); });
  closing_ = true;
  Write();
  // The daemon would keep the call open until the last outcome.
  if (!ledger_.AllFinished()) Abort(closed);
  connection_->loop.RunUntil(lock, [&] { return ended_; });
}

void* PoolStream::Then(void (PoolStream::*handler)(bool ok)) {
  return EventLoop::Tag([self = shared_from_this(), handler](bool ok) { (*self.*handler)(ok); });
}

void PoolStream::OnStarted(bool ok) {
  call_->stream->Read(&call_->response, Then(&PoolStream::OnRead));
  OnWritten(ok);
}

// A failed write is followed by a failed read, which ends the call.
void PoolStream::OnWritten(bool ok) {
  writable_ = ok && !ended_;
  Write();
}

void PoolStream::OnRead(bool ok) {
  if (!ok) return call_->stream->Finish(&call_->status, Then(&PoolStream::OnEnded));
  if (!ledger_.Apply(call_->response)) {
    Abort(absl::InternalError("the daemon's answer matches no submission"));
  }
  call_->stream->Read(&call_->response, Then(&PoolStream::OnRead));
  if (ledger_.AllAnswered()) SealOpenBatch();
}

void PoolStream::OnEnded(bool /*ok*/) {
  absl::Status status = aborted_;
  status.Update(connection_->channel.Conclude(call_->context, call_->status));
  // A daemon that stops breaks off the calls that outlast its drain.
  if (aborted_.ok() && (status.ok() || absl::IsCancelled(status))) {
    status = connection_->channel.Unreachable("it ended the stream");
  }
  ended_ = true;
  writable_ = false;
  StopAccepting(status);
  {
    const std::lock_guard lock(releases_mutex_);
    takes_releases_ = false;
    if (release_alarm_set_) call_->release_alarm.Cancel();
  }
  SealOpenBatch();
  outbox_.DropUnsent();
  ledger_.FailAll(status);
}

void PoolStream::OnReleasesDue(bool /*ok*/) {
  {
    const std::lock_guard lock(releases_mutex_);
    release_alarm_set_ = false;
  }
  releases_due_ = true;
  Write();
}

BatchEntry PoolStream::Refuse(std::string_view type, const absl::Status& status) {
  auto batch = std::make_shared<Batch>(shared_from_this(), type, TaskOptions());
  const uint32_t index = batch->Add();
  batch->Seal();
  batch->Fail(index, status);
  return {.batch = std::move(batch), .index = index};
}

void PoolStream::SealOpenBatch() {
  if (!outbox_.open()) return;
  ledger_.Add(outbox_.Seal());
  Write();
}

void PoolStream::Write() {
  if (!writable_ || (outbox_.empty() && !releases_due_ && !closing_)) return;
  std::unique_lock lock(releases_mutex_);
  Message message = outbox_.Take(releases_);
  releases_due_ = releases_due_ && !releases_.empty();
  lock.unlock();

  if (!message.head.empty()) {
    writable_ = false;
    const grpc::Slice slices[] = {grpc::Slice(message.head), ToSlice(std::move(message.body))};
    call_->stream->Write(grpc::ByteBuffer(slices, std::size(slices)), Then(&PoolStream::OnWritten));
  } else if (closing_) {
    writable_ = false;
    call_->stream->WritesDone(EventLoop::Tag([self = shared_from_this()](bool) {}));
  }
}

void PoolStream::Abort(const absl::Status& status) {
  StopAccepting(status);
  aborted_.Update(status);
  call_->context.TryCancel();
}

}  // namespace spool::client::internal
