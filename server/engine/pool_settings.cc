#include "server/engine/pool_settings.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <initializer_list>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "server/engine/limits.h"
#include "server/engine/refusal.h"
#include "server/engine/submit_spec.h"
#include "server/status_macros.h"

namespace spool::server {

namespace {

constexpr size_t kDefaultQueueCapacity = 100'000;
constexpr size_t kDefaultWaitingCapacity = 1'000'000;
constexpr size_t kDefaultInputBudget = 256 * kMiB;
constexpr size_t kCachedThreads = 256;
constexpr std::chrono::seconds kDefaultKeepAlive{60};
constexpr std::chrono::hours kDefaultRetention{24};
constexpr std::chrono::seconds kDefaultKillGrace{2};
constexpr std::chrono::seconds kDefaultBackoff{1};
constexpr size_t kLeastMemoryLimit = 16 * kMiB;
constexpr double kLeastRate = 1e-7;  // About three a year.

template <typename T, typename U>
T& Default(std::optional<T>& setting, U value) {
  if (!setting) setting = value;
  return *setting;
}

const char* NameOf(PoolKind kind) {
  if (kind == PoolKind::kThreads) return "thread";
  return kind == PoolKind::kScheduled ? "scheduled" : "fork-join";
}

absl::Status Invalid(const std::string& message) { return Refuse(Reason::kInvalid, message); }

absl::Status RefuseAnyOf(std::initializer_list<std::string_view> names,
                         const PoolSettings& settings, PoolKind kind, const char* remedy) {
  absl::Status status;
  ForEachSetting([&](const char* name, auto member) {
    if (settings.*member && std::find(names.begin(), names.end(), name) != names.end()) {
      status.Update(
          Invalid(absl::StrCat(name, " has no meaning for a ", NameOf(kind), " pool: ", remedy)));
    }
  });
  return status;
}

absl::Status CheckKind(const PoolSettings& settings, PoolKind kind) {
  if (settings.preset && kind != (settings.preset == Preset::kWorkStealing ? PoolKind::kForkJoin
                                                                           : PoolKind::kThreads)) {
    return Invalid(absl::StrCat("that preset does not make a ", NameOf(kind),
                                " pool: leave out the kind or the preset"));
  }
  if (settings.isolation == Isolation::kProcess && kind == PoolKind::kForkJoin) {
    return Invalid(
        "a fork-join pool cannot have process isolation, since its workers share a task's memory: "
        "use a thread pool");
  }
  if (settings.memory_limit && settings.isolation != Isolation::kProcess) {
    return Invalid("memory_limit is for worker processes: it needs process isolation");
  }
  switch (kind) {
    case PoolKind::kThreads:
      return RefuseAnyOf({"parallelism", "async_mode"}, settings, kind,
                         "size it with core_threads and max_threads, or use the kind fork-join");
    case PoolKind::kScheduled:
      return RefuseAnyOf({"max_threads", "grow_after", "parallelism", "async_mode"}, settings, kind,
                         "core_threads is its whole size");
    case PoolKind::kForkJoin:
      break;
  }
  return RefuseAnyOf({"core_threads", "max_threads", "keep_alive", "core_timeout", "grow_after"},
                     settings, kind, "parallelism is its whole size");
}

absl::Status CheckRanges(const PoolSettings& settings) {
  for (const auto& threads : {settings.core_threads, settings.max_threads, settings.parallelism}) {
    if (threads > kMaxPoolThreads) {
      return Invalid(absl::StrCat("a pool may have at most ", kMaxPoolThreads, " threads"));
    }
  }
  if (settings.input_budget == 0) return Invalid("input_budget must be above 0");
  if (settings.memory_limit.value_or(SIZE_MAX) < kLeastMemoryLimit) {
    return Invalid(
        absl::StrCat("memory_limit must be at least ", kLeastMemoryLimit / kMiB, " MiB"));
  }
  if (settings.rate && !(*settings.rate >= kLeastRate && std::isfinite(*settings.rate))) {
    return Invalid("rate must be a number above 0: to start nothing, pause the pool");
  }
  absl::Status status = CheckDuration("keep_alive", settings.keep_alive.value_or(Micros()));
  status.Update(CheckDuration("grow_after", settings.grow_after.value_or(Micros())));
  status.Update(CheckDuration("retention", settings.retention.value_or(Micros())));
  status.Update(CheckDuration("kill_grace", settings.kill_grace.value_or(Micros())));
  status.Update(Check({settings.timeout, settings.retries, settings.backoff}));
  return status;
}

void ApplyPreset(Preset preset, PoolSettings& settings) {
  switch (preset) {
    case Preset::kFixed:
      if (settings.max_threads) Default(settings.core_threads, *settings.max_threads);
      break;
    case Preset::kCached:
      Default(settings.max_threads, std::max(Default(settings.core_threads, 0), kCachedThreads));
      Default(settings.queue_capacity, 0);
      break;
    case Preset::kSingle:
      Default(settings.core_threads, 1);
      break;
    case Preset::kWorkStealing:
      Default(settings.async_mode, true);
      break;
  }
}

}  // namespace

absl::StatusOr<PoolSettings> Resolve(PoolSettings settings, const Machine& machine) {
  const PoolKind kind =
      Default(settings.kind,
              settings.preset == Preset::kWorkStealing ? PoolKind::kForkJoin : PoolKind::kThreads);
  SPOOL_RETURN_IF_ERROR(CheckKind(settings, kind));
  SPOOL_RETURN_IF_ERROR(CheckRanges(settings));
  if (settings.preset) ApplyPreset(*settings.preset, settings);

  if (kind == PoolKind::kForkJoin) {
    Default(settings.parallelism, machine.cpus);
    Default(settings.async_mode, false);
  } else {
    const size_t core = Default(settings.core_threads,
                                std::min(machine.cpus, settings.max_threads.value_or(SIZE_MAX)));
    if (kind == PoolKind::kThreads) Default(settings.max_threads, std::max<size_t>(core, 1));
    Default(settings.keep_alive, kDefaultKeepAlive);
    Default(settings.core_timeout, false);
  }
  Default(settings.queue_capacity, kDefaultQueueCapacity);
  Default(settings.on_full, OnFull::kAbort);
  Default(settings.storage, Storage::kDisk);
  Default(settings.retention, kDefaultRetention);
  Default(settings.input_budget, std::min(kDefaultInputBudget, machine.memory_limit / 4));
  Default(settings.waiting_capacity, kDefaultWaitingCapacity);
  Default(settings.isolation, Isolation::kThread);
  Default(settings.kill_grace, kDefaultKillGrace);
  Default(settings.retries, 0);
  Default(settings.backoff, kDefaultBackoff);
  return settings;
}

bool SameFixedSettings(const PoolSettings& one, const PoolSettings& other) {
  return one.kind == other.kind && one.preset == other.preset &&
         one.async_mode == other.async_mode && one.storage == other.storage &&
         one.isolation == other.isolation;
}

}  // namespace spool::server
