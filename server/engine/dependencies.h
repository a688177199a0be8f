// The tasks that a submission comes after. They are looked up afresh after a restart, so nothing
// about them is stored but their ids.

#ifndef SPOOL_SERVER_ENGINE_DEPENDENCIES_H_
#define SPOOL_SERVER_ENGINE_DEPENDENCIES_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/observer.h"
#include "server/engine/task.h"

namespace spool::server {

class PoolRegistry;

class Dependencies : public std::enable_shared_from_this<Dependencies> {
 public:
  // Called once with OK when the dependants may run, or with the reason why they never will.
  using Callback = std::function<void(const absl::Status&)>;

  Dependencies(PoolRegistry& pools, std::vector<TaskId> ids, bool any_outcome)
      : pools_(pools), ids_(std::move(ids)), any_outcome_(any_outcome) {}

  // One of these two starts following the tasks. They may wait for the disk.

  // For a new submission, which is refused if a task is unknown, or could be lost while a durable
  // dependant is not.
  absl::Status Follow(bool durable);
  // After a restart. A task that has been forgotten since did not end the dependants, or their
  // outcomes would have been stored, and so it counts as met.
  absl::Status Resume();

  // Whether the dependants may run already.
  bool met() const;

  // `callback` must not block, and may be called at once.
  void NotifyWhenSettled(Callback callback);

  // What is still awaited, in words.
  std::string Describe() const;

  // `input` and then the results, in order. May wait for the disk.
  absl::StatusOr<std::string> AppendResults(std::string_view input) const;

 private:
  absl::Status Start(bool durable, bool must_exist);
  void Finished(const TaskInfo& task);
  void CountDown(absl::Status verdict);

  PoolRegistry& pools_;
  const std::vector<TaskId> ids_;
  const bool any_outcome_;
  std::vector<Subscription> watching_;

  mutable std::mutex mutex_;
  size_t unfinished_ = 0;
  std::optional<absl::Status> verdict_;
  std::vector<Callback> callbacks_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_DEPENDENCIES_H_
