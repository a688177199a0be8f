// A pool's settings: as a client gave them, and with the defaults filled in.

#ifndef SPOOL_SERVER_ENGINE_POOL_SETTINGS_H_
#define SPOOL_SERVER_ENGINE_POOL_SETTINGS_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "server/engine/task_type.h"
#include "server/engine/wall_clock.h"
#include "spool/executor.h"

namespace spool::server {

// The numbers of these, and of core's OnFull, are stored in the journal.
enum class PoolKind : uint8_t { kThreads, kScheduled, kForkJoin };
enum class Preset : uint8_t { kFixed, kCached, kSingle, kWorkStealing };
enum class Storage : uint8_t { kDisk, kMemory };

inline constexpr std::array kStorages = {Storage::kMemory, Storage::kDisk};

// proto/spool/v1/pool.proto has the meaning and the default of each.
struct PoolSettings {
  std::optional<PoolKind> kind;
  std::optional<Preset> preset;
  std::optional<size_t> core_threads;
  std::optional<size_t> max_threads;
  std::optional<Micros> keep_alive;
  std::optional<bool> core_timeout;
  std::optional<size_t> queue_capacity;  // May be kUnbounded.
  std::optional<OnFull> on_full;
  std::optional<Micros> grow_after;
  std::optional<size_t> parallelism;
  std::optional<bool> async_mode;
  std::optional<Storage> storage;
  std::optional<Micros> retention;
  std::optional<size_t> input_budget;
  std::optional<size_t> waiting_capacity;
  std::optional<Isolation> isolation;
  std::optional<size_t> memory_limit;
  std::optional<Micros> kill_grace;
  std::optional<Micros> timeout;
  std::optional<size_t> retries;
  std::optional<Micros> backoff;
  std::optional<double> rate;

  bool operator==(const PoolSettings&) const = default;
};

// Calls visit(name, pointer to member) for every setting. The names are those of the proto's
// fields, and the keys under which the journal stores them.
template <typename Visitor>
void ForEachSetting(const Visitor& visit) {
  visit("kind", &PoolSettings::kind);
  visit("preset", &PoolSettings::preset);
  visit("core_threads", &PoolSettings::core_threads);
  visit("max_threads", &PoolSettings::max_threads);
  visit("keep_alive", &PoolSettings::keep_alive);
  visit("core_timeout", &PoolSettings::core_timeout);
  visit("queue_capacity", &PoolSettings::queue_capacity);
  visit("on_full", &PoolSettings::on_full);
  visit("grow_after", &PoolSettings::grow_after);
  visit("parallelism", &PoolSettings::parallelism);
  visit("async_mode", &PoolSettings::async_mode);
  visit("storage", &PoolSettings::storage);
  visit("retention", &PoolSettings::retention);
  visit("input_budget", &PoolSettings::input_budget);
  visit("waiting_capacity", &PoolSettings::waiting_capacity);
  visit("isolation", &PoolSettings::isolation);
  visit("memory_limit", &PoolSettings::memory_limit);
  visit("kill_grace", &PoolSettings::kill_grace);
  visit("timeout", &PoolSettings::timeout);
  visit("retries", &PoolSettings::retries);
  visit("backoff", &PoolSettings::backoff);
  visit("rate", &PoolSettings::rate);
}

// What automatic sizes follow.
struct Machine {
  size_t cpus = 1;
  size_t memory_limit = SIZE_MAX;
};

// Sets every setting that applies to the pool's kind, unless its default is "none". Refuses one
// that does not apply or is out of range. Whether the sizes and the policy fit together is for the
// executor to say.
absl::StatusOr<PoolSettings> Resolve(PoolSettings settings, const Machine& machine);

// Whether two resolved settings agree on all that cannot change in a live pool.
bool SameFixedSettings(const PoolSettings& one, const PoolSettings& other);

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_POOL_SETTINGS_H_
