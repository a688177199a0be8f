// The pools by name, and the changes that clients make to them. A change is stored first and
// applied after, so the calls that make one block for a sync.

#ifndef SPOOL_SERVER_ENGINE_POOL_REGISTRY_H_
#define SPOOL_SERVER_ENGINE_POOL_REGISTRY_H_

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "server/engine/context.h"
#include "server/engine/pool.h"
#include "server/engine/pool_info.h"

namespace spool::server {

class PoolRegistry {
 public:
  // Called with a pool's name, once the change is stored and before any other is made.
  struct Hooks {
    std::function<void(const std::string&)> on_shutdown;
    std::function<absl::Status(const std::string&)> on_delete;
  };

  PoolRegistry(Context& context, Hooks hooks) : context_(context), hooks_(std::move(hooks)) {}
  ~PoolRegistry();

  Context& context() const { return context_; }

  // Brings back the stored pools with their unfinished tasks.
  absl::Status Restore(const std::vector<PoolRecord>& records);

  // These never wait for a change. The lists are in order of name.
  absl::StatusOr<std::shared_ptr<Pool>> Find(std::string_view name) const;
  std::vector<std::shared_ptr<Pool>> All() const;
  std::vector<PoolInfo> List() const;

  // The settings that a pool made from these would have. Changes nothing.
  absl::StatusOr<PoolSettings> CheckAndResolve(const PoolSettings& settings) const;

  absl::StatusOr<PoolInfo> Create(const std::string& name, const PoolSettings& settings);
  // `edit` changes the settings as they were given.
  absl::StatusOr<PoolInfo> Update(const std::string& name,
                                  const std::function<void(PoolSettings&)>& edit);
  absl::StatusOr<PoolInfo> SetPaused(const std::string& name, bool paused);
  absl::StatusOr<PoolInfo> Shutdown(const std::string& name);

  struct Stopped {
    PoolInfo pool;
    std::vector<IdRange> returned;
  };
  absl::StatusOr<Stopped> ShutdownNow(const std::string& name);

  absl::Status Delete(const std::string& name, bool force);

  // Starts the stored tasks that were waiting for a plugin that is now there.
  void PluginsChanged();

  // Has each pool take note of the daemon's drain.
  void Drain();

  // Destroys the deleted and replaced pools that nothing uses any more.
  void DestroyRetired();

  // Asks every task to stop, and waits until then. Returns whether all did.
  bool Interrupt(TimePoint deadline);

 private:
  using Edit = std::function<void(PoolRecord&)>;

  absl::Status RestorePool(const PoolRecord& record);
  absl::StatusOr<Stopped> Change(const std::string& name, const Edit& edit);
  absl::StatusOr<Stopped> ChangeLocked(Pool& pool, const Edit& edit);
  void Replace(const std::string& name, std::shared_ptr<Pool> pool);

  Context& context_;
  const Hooks hooks_;

  std::mutex change_mutex_;  // Held through a whole change, sync included.

  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Pool>, std::less<>> pools_;
  // Kept until this is the last reference, so that no thread of a pool is the one to destroy it.
  std::vector<std::shared_ptr<Pool>> retired_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_POOL_REGISTRY_H_
