#ifndef SPOOL_INTERNAL_SPIN_H_
#define SPOOL_INTERNAL_SPIN_H_

#include "spool/internal/atomic.h"

namespace spool::internal {

// Polls `done` for about ten microseconds, which is what a sleep and a wake-up cost. The pauses
// grow, so that the thread being waited for keeps its cache lines. False if it never held.
template <typename Predicate>
bool SpinUntil(Predicate done, int rounds = kSpinRounds) {
  for (int round = 0; round < rounds; ++round) {
    for (int i = 8 << round; i > 0; --i) CpuRelax();
    if (done()) return true;
  }
  return false;
}

}  // namespace spool::internal

#endif  // SPOOL_INTERNAL_SPIN_H_
