// What a delay, a key or a dependency adds to the cost of a task.

#ifndef SPOOL_TESTS_BENCH_DAEMON_CONTROLS_H_
#define SPOOL_TESTS_BENCH_DAEMON_CONTROLS_H_

#include <cstdint>
#include <string>

namespace spool::bench {

// Submits `count` echoes that cannot start yet, so that the daemon holds all of them at once, then
// lets them run and checks every result. Gives the microseconds of both phases for each task.
//
// `shape` is plain, delayed, distinct-keys, one-key, chain or fan-in.
double CostOfControl(const std::string& socket, bool synced, const std::string& shape,
                     uint64_t count);

}  // namespace spool::bench

#endif  // SPOOL_TESTS_BENCH_DAEMON_CONTROLS_H_
