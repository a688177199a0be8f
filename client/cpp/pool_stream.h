#ifndef SPOOL_CLIENT_CPP_POOL_STREAM_H_
#define SPOOL_CLIENT_CPP_POOL_STREAM_H_

#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "client/cpp/batch.h"
#include "client/cpp/connection.h"
#include "client/cpp/ledger.h"
#include "client/cpp/outbox.h"

namespace spool::client::internal {

// One `Stream` call, for one pool: decides when a batch leaves, and keeps one read and one write
// going. When the call ends, every task that it still owes an answer fails with the reason.
//
// All methods but `Await` and `Release` need the loop's lock.
class PoolStream : public std::enable_shared_from_this<PoolStream> {
 public:
  using Lock = EventLoop::Lock;

  PoolStream(std::shared_ptr<Connection> connection, std::string pool);
  ~PoolStream();
  void Start();

  Connection& connection() const { return *connection_; }
  const std::string& pool() const { return outbox_.pool(); }
  bool ended() const { return ended_; }

  // May let go of the lock, to wait for room or to handle events.
  BatchEntry Submit(Lock& lock, std::string_view type, std::string_view input,
                    const TaskOptions& options, std::string_view key);

  // Sends `batch` if it is still open, and waits for one of its tasks. False if time ran out.
  bool Await(const Batch& batch, uint32_t index, Stage stage, Deadline deadline);

  // Sends these with the next batch, or by themselves if none comes soon.
  void Release(const IdRanges& ids);

  // As `Client::CancelAll`.
  absl::Status CancelAll(Lock& lock, Deadline deadline);
  // As `Client::~Client`.
  void Close(Lock& lock);
  // Breaks off the call. Its tasks fail with `status`.
  void Abort(const absl::Status& status);

  static absl::Status AllCancelled() {
    return absl::CancelledError("the client cancelled all of its tasks");
  }

 private:
  // The gRPC objects.
  struct Call;

  void* Then(void (PoolStream::*handler)(bool ok));
  void OnStarted(bool ok);
  void OnWritten(bool ok);
  void OnRead(bool ok);
  void OnEnded(bool ok);
  void OnReleasesDue(bool ok);

  BatchEntry Refuse(std::string_view type, const absl::Status& status);
  void SealOpenBatch();
  // Starts the next write, if there is one and the last has finished.
  void Write();
  // Refuses later submissions with `status`, unless there is a reason already.
  void StopAccepting(const absl::Status& status) { refusal_.Update(status); }

  const std::shared_ptr<Connection> connection_;
  const std::unique_ptr<Call> call_;
  Outbox outbox_;
  Ledger ledger_;
  absl::Status refusal_;
  absl::Status aborted_;
  // False while a write is under way, and for good once writing is over.
  bool writable_ = false;
  bool releases_due_ = false;
  bool closing_ = false;
  bool ended_ = false;
  // The last wait for a lone task was within `busy_wait`, so the next may well be too.
  bool answers_quickly_ = false;

  // A batch may be destroyed on any thread, with or without the loop's lock, so its releases have a
  // lock of their own, which is taken second.
  std::mutex releases_mutex_;
  IdRanges releases_;
  bool release_alarm_set_ = false;
  bool takes_releases_ = true;
};

}  // namespace spool::client::internal

#endif  // SPOOL_CLIENT_CPP_POOL_STREAM_H_
