#ifndef SPOOL_CPU_COUNT_H_
#define SPOOL_CPU_COUNT_H_

#include <cstddef>
#include <string>

namespace spool {

// How many threads this process can keep busy: the lower of its cgroup's CPU quota (v1 or v2,
// rounded up) and its affinity mask, and at least 1. Read afresh at each call.
size_t AvailableCpus();

namespace internal {

// The quota alone, as /proc and /sys under `root` tell it; SIZE_MAX if there is none.
size_t CgroupCpuQuota(const std::string& root);

}  // namespace internal

}  // namespace spool

#endif  // SPOOL_CPU_COUNT_H_
