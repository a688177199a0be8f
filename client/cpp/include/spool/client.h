// A client of the Spool daemon.
//
//   absl::StatusOr<spool::client::Client> client = spool::client::Client::Connect();
//   spool::client::TaskFuture digest = client->Submit("default", "sha256", "some bytes");
//   absl::StatusOr<std::string_view> hex = digest.Get();
//
// Submit many tasks before you wait for the first, and they travel in batches by themselves.

#ifndef SPOOL_CLIENT_H_
#define SPOOL_CLIENT_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace spool::v1 {
class Task;
}

namespace spool::client {

class Admin;
namespace internal {
class Batch;
}

// The most that one task may be given.
inline constexpr size_t kMaxInputSize = size_t{64} << 20;

// A string left empty is taken from the environment variable beside it.
struct ConnectOptions {
  // SPOOL_ADDR: `unix:PATH` or `HOST:PORT`. Default: the socket in the daemon's data directory.
  std::string address;
  // SPOOL_TOKEN, SPOOL_TOKEN_FILE. TCP needs a token; a Unix socket does not.
  std::string token;
  std::string token_file;
  // SPOOL_CA: a PEM file with the authority that signed the daemon's certificate. Default: the
  // system's authorities.
  std::string ca_file;
  // SPOOL_CREDENTIALS: the token and the authority in one string, from `LocalCredentials`. The
  // settings above win over it.
  std::string credentials;
  // TCP without TLS.
  bool plaintext = false;
  // Once futures hold this many bytes of results over 1 KiB, further ones are left with the
  // daemon, and `Get` fetches them.
  size_t result_budget = SIZE_MAX;
  // A thread that waits for its pool's only outstanding task polls for up to this long before it
  // sleeps, if the last such wait was no longer. It spends CPU to save a wake-up; zero never polls.
  std::chrono::microseconds busy_wait{500};
};

// One line that lets a client on another machine use this machine's daemon. It is a secret.
absl::StatusOr<std::string> LocalCredentials(const ConnectOptions& options = {});

// Whether `status` means that the daemon was not reached, or went away.
bool IsUnreachable(const absl::Status& status);

struct TaskOptions {
  // Holds the task as WAITING for so long, or until then. Give at most one.
  std::optional<std::chrono::nanoseconds> delay;
  std::optional<std::chrono::sys_time<std::chrono::microseconds>> at;
  // The task times out unless it has started so soon, or by then. Give at most one.
  std::optional<std::chrono::nanoseconds> start_within;
  std::optional<std::chrono::sys_time<std::chrono::microseconds>> start_by;
  // These three default to the pool's. The time-out is for each attempt, and zero means none. The
  // back-off is the wait before the first retry, and doubles with each.
  std::optional<std::chrono::nanoseconds> timeout;
  std::optional<uint32_t> retries;
  std::optional<std::chrono::nanoseconds> backoff;
  // Higher priorities start first.
  int32_t priority = 0;
  // Tasks that must succeed first, or with `after_any_outcome` only finish.
  std::vector<uint64_t> after;
  bool after_any_outcome = false;
  // Appends their results to the input. They must still be kept: submit those tasks with `detach`
  // or `keep_result`.
  bool append_results = false;
  // Repeating a submission with the same request id gives the first one's task and result, so
  // that result is never released. Such a task travels alone.
  std::string request_id;
  // The daemon keeps only the outcome, and `Get` gives an empty result.
  bool no_result = false;
  // Waits while the pool is full, whatever its policy.
  bool wait_for_room = false;
  // Wants only the id: the future completes, with an empty result, once the task is accepted.
  bool detach = false;
  // The result stays with the daemon after `Get`, unless `Release` is called.
  bool keep_result = false;

  bool operator==(const TaskOptions&) const = default;
};

// One submitted task. It always completes: with a result, with the task's failure, with the
// daemon's refusal, or with the reason why the connection ended. Dropping it leaves the task alone.
//
// One thread at a time may use a future. It may outlive its client. An empty one (default-made or
// moved from) may only be assigned to or destroyed.
class TaskFuture {
 public:
  TaskFuture() = default;
  TaskFuture(TaskFuture&&) noexcept = default;
  TaskFuture& operator=(TaskFuture&& other) noexcept;
  ~TaskFuture();

  // Waits for the result. The view lasts as long as this future. A task that did not succeed gives
  // ABORTED, or CANCELLED or DEADLINE_EXCEEDED if it was stopped; a refusal has the daemon's code.
  //
  // The daemon is told to drop a result that was read, once every future of its batch is gone.
  absl::StatusOr<std::string_view> Get() &;
  absl::StatusOr<std::string> Get() &&;

  // Waits until the task is accepted or refused.
  absl::StatusOr<uint64_t> Id();

  // Whether it has completed. Only looks.
  bool Ready() const;
  // False if the time ran out first.
  bool WaitFor(std::chrono::nanoseconds timeout);

  // Waits, and gives what this client was told of the task, without its result. The state is
  // unspecified if no outcome came. `Admin::GetTask` knows more.
  v1::Task Outcome();

  // Cancels the task, or asks it to stop if it is running. `Get` tells what came of it.
  absl::Status Cancel();

  // Under `keep_result`, after `Get`: the daemon may drop the result after all.
  void Release();

 private:
  friend class Client;
  TaskFuture(std::shared_ptr<internal::Batch> batch, uint32_t index)
      : batch_(std::move(batch)), index_(index) {}

  void Abandon();

  std::shared_ptr<internal::Batch> batch_;
  uint32_t index_ = 0;
};

// Safe to use from many threads at once.
class Client {
 public:
  // Checks the options. The daemon is first contacted by the first call that needs it.
  static absl::StatusOr<Client> Connect(const ConnectOptions& options = {});

  Client(Client&&) noexcept;
  Client& operator=(Client&&) noexcept;
  // Waits until everything submitted has been accepted or refused. Tasks that have not finished go
  // on in the daemon, and their futures complete with CANCELLED.
  ~Client();

  // Copies `input`, and sends it at once if the daemon has answered all earlier submissions to the
  // pool. Otherwise it joins a batch, which leaves when that answer comes, when it is full, or when
  // one of its futures is waited for. Consecutive tasks share a batch if their type and options are
  // the same. A pool admits tasks in the order of these calls.
  //
  // A pool's tasks of one `key` run one at a time, in that order. It is up to 256 bytes of UTF-8,
  // and may differ within a batch.
  //
  // Blocks while 8 MiB for this pool are still to be sent.
  TaskFuture Submit(std::string_view pool, std::string_view type, std::string_view input,
                    const TaskOptions& options = {}, std::string_view key = {});

  // Gives up: cancels every unfinished task that is not detached, completes every future, and
  // refuses all later submissions. Waits up to `timeout` for ids that are still on their way, and
  // fails if some task may have been left to run.
  absl::Status CancelAll(std::chrono::nanoseconds timeout);

  // Pools, schedules and stored tasks; see "spool/admin.h".
  const Admin& admin() const;

 private:
  class Streams;
  explicit Client(std::unique_ptr<Streams> streams);

  std::unique_ptr<Streams> streams_;
};

}  // namespace spool::client

#endif  // SPOOL_CLIENT_H_
