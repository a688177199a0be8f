// Pools and schedules that the operator declares, and that win over what is stored.
//
// Everything is checked before anything changes. A pool that is no longer declared stays, since it
// may hold tasks. A schedule that is no longer declared goes, since it would otherwise run for
// ever.

#ifndef SPOOL_SERVER_ENGINE_DECLARED_H_
#define SPOOL_SERVER_ENGINE_DECLARED_H_

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "server/engine/pool_settings.h"
#include "server/engine/schedule_info.h"
#include "server/engine/store.h"

namespace spool::server {

class PoolRegistry;
class Scheduler;

// The settings as they stand with no key, and then after each key in turn. The checks know nothing
// of keys: a mistake is blamed on the step from which they give the same answer as for the last.
template <typename Settings>
struct Declaration {
  struct Step {
    std::string origin;  // For messages: "spool.toml:4: pools.mail.rate".
    Settings settings;
  };

  const Settings& settings() const { return steps.back().settings; }

  std::vector<Step> steps;
};

struct Declared {
  std::map<std::string, Declaration<PoolSettings>> pools;
  std::map<std::string, Declaration<ScheduleSettings>> schedules;
};

// At start, before `stored` is restored: changes it and the store. No task runs yet, so even the
// settings that are fixed for a live pool can change.
absl::Status AmendStored(const Declared& declared, const PoolRegistry& pools,
                         Store::Contents& stored);

// While the engine runs. Blocks for a sync of each change.
absl::Status ApplyDeclared(const Declared& declared, PoolRegistry& pools, Scheduler& schedules);

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_DECLARED_H_
