#ifndef SPOOL_SERVER_ENGINE_SUBMIT_SPEC_H_
#define SPOOL_SERVER_ENGINE_SUBMIT_SPEC_H_

#include <cstddef>
#include <optional>
#include <string>

#include "server/engine/inputs.h"
#include "server/engine/wall_clock.h"

namespace spool::server {

// What a client submits in one message: one task for each input. proto/spool/v1/task.proto has the
// meaning of each field.
struct SubmitSpec {
  std::string pool;
  std::string type;
  Inputs inputs;
  // In place of `inputs`: the size of one input that has yet to be uploaded.
  std::optional<size_t> announced_bytes;

  std::optional<Micros> delay;
  std::optional<WallTime> at;
  bool no_result = false;
  std::string request_id;
  bool wait_for_room = false;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_SUBMIT_SPEC_H_
