#include "spool/cpu_count.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>

#include "core/src/cgroup.h"

namespace spool {

size_t AvailableCpus() {
  std::array<cpu_set_t, 8> mask{};  // The kernel supports at most 8,192 CPUs.
  sched_getaffinity(0, sizeof mask, mask.data());
  const size_t allowed = CPU_COUNT_S(sizeof mask, mask.data());
  return std::max<size_t>(std::min(allowed, internal::CgroupCpuQuota("/")), 1);
}

size_t internal::CgroupCpuQuota(const std::string& root) {
  size_t lowest = SIZE_MAX;
  for (const std::filesystem::path& directory : CgroupDirectories("cpu", root)) {
    // No limit is "max" in v2, which does not parse, and -1 in v1.
    int64_t quota = 0;
    int64_t period = 0;
    if (!(std::ifstream(directory / "cpu.max") >> quota >> period)) {
      std::ifstream(directory / "cpu.cfs_quota_us") >> quota;
      std::ifstream(directory / "cpu.cfs_period_us") >> period;
    }
    if (quota > 0 && period > 0) lowest = std::min<size_t>(lowest, (quota - 1) / period + 1);
  }
  return lowest;
}

}  // namespace spool
