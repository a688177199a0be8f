#ifndef SPOOL_SERVER_ENGINE_BACKOFF_H_
#define SPOOL_SERVER_ENGINE_BACKOFF_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "server/engine/wall_clock.h"

namespace spool::server {

// The wait after a task's `failures`-th failed attempt. `chance`, from 0 to 1, lengthens it by up
// to a quarter, so that tasks which failed together do not all come back together.
inline Micros Backoff(Micros first, uint32_t failures, double chance) {
  const Micros longest = std::max<Micros>(first, std::chrono::hours(1));
  Micros wait = first;
  for (uint32_t i = 1; i < failures; ++i) wait = std::min(2 * wait, longest);
  return wait + std::chrono::duration_cast<Micros>(wait * chance / 4);
}

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_BACKOFF_H_
