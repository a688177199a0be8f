// The one thread that writes to a store. Whatever piles up during one commit goes into the next,
// so a busy daemon pays for a sync once for thousands of tasks and an idle one delays nothing.

#ifndef SPOOL_SERVER_ENGINE_RECORDER_H_
#define SPOOL_SERVER_ENGINE_RECORDER_H_

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/status/status.h"
#include "server/engine/store.h"

namespace spool::server {

class Recorder {
 public:
  // Facts about tasks that are already under way. They cannot be taken back, so a change that
  // fails is written again until it commits.
  class Change {
   public:
    virtual ~Change() = default;
    virtual void Write(StoreWriter& writer) = 0;
    virtual void Committed() = 0;
    virtual void Failed(const absl::Status& cause) = 0;
  };

  // Asked for its change at the last moment, so that the change holds as much as it can.
  class Source {
   public:
    virtual ~Source() = default;
    virtual std::unique_ptr<Change> TakeChange() = 0;
  };

  using Write = std::function<void(StoreWriter&)>;

  explicit Recorder(Store& store);
  ~Recorder() { Stop(); }

  Store& store() const { return store_; }

  // A source that is not urgent may wait a moment for one that is, so that a short task is
  // stored along with its outcome. A null source only makes those before it urgent.
  void Enqueue(std::shared_ptr<Source> source, bool urgent);

  // Tries `write` once, and waits until it has committed, along with all that came before it.
  absl::Status Commit(Write write);
  absl::Status Flush() {
    return Commit([](StoreWriter&) {});
  }

  // Commits `step` again and again, for as long as it returns true.
  absl::Status CommitInSteps(const std::function<bool(StoreWriter&)>& step);

  // Tries `write` once, with the next commit: it is not worth a sync of its own.
  void Post(Write write);

  // An error while the store cannot be written, or is short of space.
  absl::Status Health() const;

  // Commits what it has, and refuses the rest.
  void Stop();

 private:
  struct Command {
    Write write;
    std::function<void(const absl::Status&)> done;  // Empty if nobody waits.
  };

  void Loop();
  bool AwaitWork(bool failing);
  void CommitCommandsAlone();
  void CommitAll();
  std::vector<Command> TakeCommands();
  void TakeChanges();
  void SetHealth(absl::Status health);

  Store& store_;
  std::vector<std::unique_ptr<Change>> uncommitted_;  // The thread's own.

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<std::shared_ptr<Source>> sources_;
  std::vector<Command> commands_;
  bool command_awaited_ = false;
  bool source_urgent_ = false;
  bool asleep_ = false;  // With no time-out.
  bool stopping_ = false;
  absl::Status health_;

  std::atomic<bool> healthy_ = true;  // Spares submissions the mutex.
  std::thread thread_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_RECORDER_H_
