#include "server/engine/declared.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/engine/limits.h"
#include "server/engine/pool_registry.h"
#include "server/engine/refusal.h"
#include "server/engine/scheduler.h"
#include "server/status_macros.h"
#include "spdlog/spdlog.h"

namespace spool::server {

namespace {

// Whether an existing pool can take these settings, which are resolved.
using CheckChange = std::function<absl::Status(const PoolRecord&, const PoolSettings&)>;

template <typename Items>
auto* Named(Items& items, const std::string& name) {
  const auto item = std::ranges::find(items, name, &Items::value_type::name);
  return item == items.end() ? nullptr : &*item;
}

template <typename Settings, typename Check>
absl::Status Blame(const Declaration<Settings>& declaration, const Check& check) {
  const absl::Status mistake = check(declaration.settings());
  if (mistake.ok()) return absl::OkStatus();
  auto step = std::prev(declaration.steps.end());
  while (step != declaration.steps.begin() && check(std::prev(step)->settings) == mistake) --step;
  return absl::InvalidArgumentError(absl::StrCat(step->origin, ": ", mistake.message()));
}

absl::Status CheckCount(const char* what, size_t count, size_t limit) {
  if (count <= limit) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("there may be at most ", limit, " ", what, ": delete some"));
}

absl::Status CheckPools(const Declared& declared, const PoolRegistry& pools,
                        const Store::Contents& present, const CheckChange& check_change) {
  size_t count = present.pools.size();
  for (const auto& [name, declaration] : declared.pools) {
    const PoolRecord* existing = Named(present.pools, name);
    if (existing == nullptr) ++count;
    SPOOL_RETURN_IF_ERROR(Blame(declaration, [&](const PoolSettings& given) -> absl::Status {
      SPOOL_RETURN_IF_ERROR(CheckName("pool", name));
      SPOOL_RETURN_IF_ERROR(CheckCount("pools", count, kMaxPools));
      SPOOL_ASSIGN_OR_RETURN(const PoolSettings resolved, pools.CheckAndResolve(given));
      return existing == nullptr ? absl::OkStatus() : check_change(*existing, resolved);
    }));
  }
  return absl::OkStatus();
}

absl::Status CheckSchedules(const Declared& declared, const Context& context,
                            const Store::Contents& present) {
  size_t count = std::ranges::count_if(present.schedules, [&](const ScheduleInfo& schedule) {
    return !schedule.declared && !declared.schedules.contains(schedule.name);
  });
  for (const auto& [name, declaration] : declared.schedules) {
    const ScheduleInfo* existing = Named(present.schedules, name);
    ++count;
    SPOOL_RETURN_IF_ERROR(Blame(declaration, [&](const ScheduleSettings& given) -> absl::Status {
      SPOOL_RETURN_IF_ERROR(CheckCount("schedules", count, kMaxSchedules));
      if (given.pool.empty()) return absl::InvalidArgumentError("a schedule needs the key pool");
      if (!declared.pools.contains(given.pool) && Named(present.pools, given.pool) == nullptr) {
        return absl::NotFoundError("there is no pool " + Quoted(given.pool) + ": declare it too");
      }
      if (given.type.empty()) return absl::InvalidArgumentError("a schedule needs the key type");
      // A type that was known once is no mistake: its plugin is missing for now.
      if (existing == nullptr || existing->settings.type != given.type) {
        SPOOL_RETURN_IF_ERROR(context.FindType(given.type).status());
      }
      return CheckSchedule(name, given).status();
    }));
  }
  return absl::OkStatus();
}

bool IsWithdrawn(const Declared& declared, const ScheduleInfo& schedule) {
  return schedule.declared && !declared.schedules.contains(schedule.name);
}

void WarnOfShutdown(const std::string& pool) {
  spdlog::warn(
      "pool {}: shut down, so neither it nor its schedules run as declared; a declared "
      "pool starts again at the first SIGHUP or start after it has terminated",
      pool);
}

absl::StatusOr<bool> HasUnfinished(Store& disk, const std::string& pool) {
  bool found = false;
  SPOOL_RETURN_IF_ERROR(disk.ForEachUnfinished(pool, [&](const auto&) { found = true; }));
  return found;
}

// The changes that a start has to store.
struct Amendments {
  void Write(StoreWriter& writer) const {
    for (const std::string& name : pools_begun_afresh) writer.ErasePool(name);
    for (const PoolRecord& pool : pools) writer.PutPool(pool);
    for (const std::string& name : schedules_withdrawn) writer.EraseSchedule(name);
    for (const ScheduleInfo& schedule : schedules) writer.PutSchedule(schedule);
  }

  std::vector<std::string> pools_begun_afresh;
  std::vector<PoolRecord> pools;
  std::vector<std::string> schedules_withdrawn;
  std::vector<ScheduleInfo> schedules;
};

absl::Status AmendPools(const Declared& declared, Store& disk, std::vector<PoolRecord>& stored,
                        Amendments& amendments) {
  for (const auto& [name, declaration] : declared.pools) {
    PoolRecord* pool = Named(stored, name);
    if (pool == nullptr) pool = &stored.emplace_back(PoolRecord{.name = name});
    if (pool->state != PoolState::kRunning) {
      SPOOL_ASSIGN_OR_RETURN(const bool unfinished, HasUnfinished(disk, name));
      if (unfinished) {
        WarnOfShutdown(name);
      } else {
        *pool = {.name = name};
        amendments.pools_begun_afresh.push_back(name);
      }
    }
    pool->settings = declaration.settings();
    amendments.pools.push_back(*pool);
  }
  return absl::OkStatus();
}

absl::Status AmendSchedules(const Declared& declared, WallTime now,
                            std::vector<ScheduleInfo>& stored, Amendments& amendments) {
  std::erase_if(stored, [&](const ScheduleInfo& schedule) {
    if (!IsWithdrawn(declared, schedule)) return false;
    spdlog::info("schedule {}: deleted, since it is no longer declared", schedule.name);
    amendments.schedules_withdrawn.push_back(schedule.name);
    return true;
  });
  for (const auto& [name, declaration] : declared.schedules) {
    ScheduleInfo* schedule = Named(stored, name);
    if (schedule == nullptr) schedule = &stored.emplace_back(ScheduleInfo{.name = name});
    SPOOL_ASSIGN_OR_RETURN(const Recurrence recurrence, Recurrence::Of(declaration.settings()));
    Redeclare(*schedule, declaration.settings(), recurrence, now);
    amendments.schedules.push_back(*schedule);
  }
  return absl::OkStatus();
}

// Null if there is none, or it has terminated.
std::shared_ptr<Pool> LivePool(const PoolRegistry& pools, const std::string& name) {
  std::shared_ptr<Pool> pool = pools.Find(name).value_or(nullptr);
  return pool && pool->Info().state != PoolState::kTerminated ? pool : nullptr;
}

absl::Status ApplyPool(PoolRegistry& pools, const std::string& name, const PoolSettings& settings) {
  const std::shared_ptr<Pool> pool = LivePool(pools, name);
  if (pool == nullptr) return pools.Create(name, settings).status();
  if (!pool->accepting()) WarnOfShutdown(name);
  if (pool->record().settings == settings) return absl::OkStatus();
  spdlog::info("pool {}: taking its declared settings", name);
  return pools.Update(name, [&](PoolSettings& given) { given = settings; }).status();
}

}  // namespace

absl::Status AmendStored(const Declared& declared, const PoolRegistry& pools,
                         Store::Contents& stored) {
  Context& context = pools.context();
  Recorder& disk = context.recorder(Storage::kDisk);
  const auto keeps_tasks = [&](const PoolRecord& pool, const PoolSettings& after) -> absl::Status {
    if (after.storage == Storage::kDisk || pool.settings.storage == after.storage) {
      return absl::OkStatus();
    }
    SPOOL_ASSIGN_OR_RETURN(const bool unfinished, HasUnfinished(disk.store(), pool.name));
    if (!unfinished) return absl::OkStatus();
    return absl::FailedPreconditionError(
        "the pool has unfinished tasks on disk: let them finish, or cancel them, first");
  };
  SPOOL_RETURN_IF_ERROR(CheckPools(declared, pools, stored, keeps_tasks));
  SPOOL_RETURN_IF_ERROR(CheckSchedules(declared, context, stored));

  Amendments amendments;
  SPOOL_RETURN_IF_ERROR(AmendPools(declared, disk.store(), stored.pools, amendments));
  SPOOL_RETURN_IF_ERROR(AmendSchedules(declared, context.Now(), stored.schedules, amendments));
  if (amendments.pools.empty() && amendments.schedules.empty() &&
      amendments.schedules_withdrawn.empty()) {
    return absl::OkStatus();
  }
  return disk.Commit([&](StoreWriter& writer) { amendments.Write(writer); });
}

absl::Status ApplyDeclared(const Declared& declared, PoolRegistry& pools, Scheduler& schedules) {
  Store::Contents present;
  for (const auto& pool : pools.All()) present.pools.push_back(pool->record());
  for (const std::string& name : schedules.NamesAfter("", kMaxSchedules)) {
    if (auto found = schedules.Get(name); found.ok()) present.schedules.push_back(*found);
  }
  const auto can_update = [&](const PoolRecord& record, const PoolSettings& after) {
    const std::shared_ptr<Pool> pool = LivePool(pools, record.name);
    if (pool == nullptr || SameFixedSettings(pool->settings(), after)) return absl::OkStatus();
    return absl::FailedPreconditionError(
        "the pool runs with another kind, preset, async mode, storage or isolation: restart the "
        "daemon to change those");
  };
  SPOOL_RETURN_IF_ERROR(CheckPools(declared, pools, present, can_update));
  SPOOL_RETURN_IF_ERROR(CheckSchedules(declared, pools.context(), present));

  for (const ScheduleInfo& schedule : present.schedules) {
    if (!IsWithdrawn(declared, schedule)) continue;
    SPOOL_RETURN_IF_ERROR(schedules.Delete(schedule.name));
    spdlog::info("schedule {}: deleted, since it is no longer declared", schedule.name);
  }
  for (const auto& [name, pool] : declared.pools) {
    SPOOL_RETURN_IF_ERROR(ApplyPool(pools, name, pool.settings()));
  }
  for (const auto& [name, schedule] : declared.schedules) {
    SPOOL_RETURN_IF_ERROR(schedules.Declare(name, schedule.settings()));
  }
  return absl::OkStatus();
}

}  // namespace spool::server
