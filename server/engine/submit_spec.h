// What a client submits in one message: one task for each input.

#ifndef SPOOL_SERVER_ENGINE_SUBMIT_SPEC_H_
#define SPOOL_SERVER_ENGINE_SUBMIT_SPEC_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "server/engine/pool_settings.h"
#include "server/engine/records.h"
#include "server/engine/task.h"
#include "server/engine/wall_clock.h"

namespace spool::server {

// What a client may say about each attempt, to override its pool's defaults.
struct AttemptOptions {
  std::optional<Micros> timeout;
  std::optional<size_t> retries;
  std::optional<Micros> backoff;

  bool operator==(const AttemptOptions&) const = default;
};

absl::Status Check(const AttemptOptions& options);

// proto/spool/v1/task.proto has the meaning of each field.
struct SubmitSpec {
  std::string pool;
  std::string type;
  BatchBody body;
  // In place of the body's inputs: the size of one input that has yet to be uploaded.
  std::optional<size_t> announced_bytes;

  std::optional<Micros> delay;
  std::optional<WallTime> at;
  std::optional<Micros> start_within;
  std::optional<WallTime> start_by;
  AttemptOptions attempts;
  int32_t priority = 0;
  bool after_any_outcome = false;
  bool append_results = false;
  bool no_result = false;
  std::string request_id;
  bool wait_for_room = false;

  // For work that the pool had accepted before: it enters by way of the waiting list, whatever the
  // queue and the policy say, and is never held.
  bool replay = false;

  uint32_t count() const { return announced_bytes ? 1 : body.inputs.size(); }
};

// Checks the spec, and fills in its times and the defaults from the pool's resolved settings.
absl::StatusOr<TaskOptions> OptionsOf(const SubmitSpec& spec, const PoolSettings& pool,
                                      WallTime now);

// Tells a repeat of a submission from another with the same request id. It is stored, so it must
// never change for a spec that means the same.
uint64_t Digest(const SubmitSpec& spec);

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_SUBMIT_SPEC_H_
