// Stands in for core's spin.h in the model checks. A spin looks once or not at all, so that the
// paths that sleep are taken as often as those that do not.

#ifndef SPOOL_INTERNAL_SPIN_H_
#define SPOOL_INTERNAL_SPIN_H_

#include "spool/internal/atomic.h"

namespace spool::internal {

template <typename Predicate>
bool SpinUntil(Predicate done, int /*rounds*/ = kSpinRounds) {
  if (model::Choose(2) == 0) return false;
  CpuRelax();
  return done();
}

}  // namespace spool::internal

#endif  // SPOOL_INTERNAL_SPIN_H_
