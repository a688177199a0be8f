// The time of day, for what clients see and what outlasts a restart. Timers use core's Clock.

#ifndef SPOOL_SERVER_ENGINE_WALL_CLOCK_H_
#define SPOOL_SERVER_ENGINE_WALL_CLOCK_H_

#include <chrono>

namespace spool::server {

// The precision of all that the engine stores.
using Micros = std::chrono::microseconds;
using WallTime = std::chrono::sys_time<Micros>;

class WallClock {
 public:
  virtual ~WallClock() = default;

  virtual WallTime Now() const {
    return std::chrono::time_point_cast<Micros>(std::chrono::system_clock::now());
  }

  static const WallClock& Real() {
    static const WallClock clock;
    return clock;
  }
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_WALL_CLOCK_H_
