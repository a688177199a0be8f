#include "server/engine/submit_spec.h"

#include <xxhash.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "server/engine/limits.h"
#include "server/engine/refusal.h"
#include "server/status_macros.h"

namespace spool::server {

namespace {

absl::Status Invalid(const std::string& message) { return Refuse(Reason::kInvalid, message); }

absl::Status CheckSizes(const SubmitSpec& spec) {
  const BatchBody& body = spec.body;
  if (spec.count() == 0)
    return Invalid("a submission needs at least one input, which may be empty");
  if (spec.count() > kMaxBatchTasks) {
    return Refuse(Reason::kTooLarge, absl::StrCat("a submission may have at most ", kMaxBatchTasks,
                                                  " inputs: split it"));
  }
  if (body.after.size() > kMaxDependencies) {
    return Refuse(Reason::kTooLarge,
                  absl::StrCat("a task may come after at most ", kMaxDependencies,
                               " others: gather them in stages"));
  }
  if (spec.request_id.size() > kMaxRequestIdBytes) {
    return Invalid(absl::StrCat("a request id may have at most ", kMaxRequestIdBytes, " bytes"));
  }
  if (body.keys.size() != 0 && body.keys.size() != spec.count()) {
    return Invalid("a submission needs no keys, or one for each input");
  }
  for (uint32_t i = 0; i < body.keys.size(); ++i) SPOOL_RETURN_IF_ERROR(CheckKey(body.keys[i]));
  return absl::OkStatus();
}

// A time that was given as itself or by its distance from now.
absl::StatusOr<std::optional<WallTime>> TimeOf(const char* what, std::optional<WallTime> time,
                                               std::optional<Micros> distance, WallTime now) {
  if (!time && !distance) return std::nullopt;
  SPOOL_RETURN_IF_ERROR(CheckDuration(what, time ? std::max(*time, now) - now : *distance));
  return time ? *time : now + *distance;
}

}  // namespace

absl::Status Check(const AttemptOptions& options) {
  if (options.retries > kMaxRetries) {
    return Invalid(absl::StrCat("retries may be at most ", kMaxRetries));
  }
  SPOOL_RETURN_IF_ERROR(CheckDuration("timeout", options.timeout.value_or(Micros())));
  return CheckDuration("backoff", options.backoff.value_or(Micros()));
}

absl::StatusOr<TaskOptions> OptionsOf(const SubmitSpec& spec, const PoolSettings& pool,
                                      WallTime now) {
  SPOOL_RETURN_IF_ERROR(CheckSizes(spec));
  SPOOL_RETURN_IF_ERROR(Check(spec.attempts));
  TaskOptions options{
      .timeout = spec.attempts.timeout.value_or(pool.timeout.value_or(Micros())),
      .backoff = spec.attempts.backoff.value_or(pool.backoff.value()),
      .retries = static_cast<uint32_t>(spec.attempts.retries.value_or(pool.retries.value())),
      .priority = spec.priority,
      .has_keys = !spec.body.keys.data().empty(),
      .has_dependencies = !spec.body.after.empty(),
      .after_any_outcome = spec.after_any_outcome,
      .append_results = spec.append_results,
      .no_result = spec.no_result};
  SPOOL_ASSIGN_OR_RETURN(options.due, TimeOf("a delay", spec.at, spec.delay, now));
  SPOOL_ASSIGN_OR_RETURN(options.start_by,
                         TimeOf("a deadline to start", spec.start_by, spec.start_within, now));
  if (options.due <= now) options.due.reset();
  if (options.start_by && options.start_by < options.due) {
    return Invalid("the task could never run: its deadline to start comes before its delay ends");
  }
  if (!options.has_dependencies && (options.after_any_outcome || options.append_results)) {
    return Invalid("after_any_outcome and append_results need tasks to come after");
  }
  return options;
}

uint64_t Digest(const SubmitSpec& spec) {
  constexpr Micros kUnset{-1};
  const auto since_epoch = [](std::optional<WallTime> time) {
    return time.value_or(WallTime()).time_since_epoch().count();
  };
  const std::array<int64_t, 11> options = {
      spec.delay.value_or(Micros()).count(),
      since_epoch(spec.at),
      spec.start_within.value_or(kUnset).count(),
      since_epoch(spec.start_by),
      spec.attempts.timeout.value_or(kUnset).count(),
      static_cast<int64_t>(spec.attempts.retries.value_or(SIZE_MAX)),
      spec.attempts.backoff.value_or(kUnset).count(),
      spec.priority,
      spec.after_any_outcome,
      spec.append_results,
      spec.no_result};
  uint64_t digest = 0;
  const auto add = [&](const auto& part) {
    digest = XXH3_64bits_withSeed(part.data(), part.size() * sizeof(part[0]), digest);
  };
  add(spec.type);
  add(options);
  add(spec.body.after);
  for (const Inputs* strings : {&spec.body.inputs, &spec.body.keys}) {
    add(strings->ends());
    add(strings->data());
  }
  return digest;
}

}  // namespace spool::server
