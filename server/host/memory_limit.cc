#include "server/host/memory_limit.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "core/src/cgroup.h"

namespace spool::server {

size_t MemoryLimit(const std::filesystem::path& root) {
  auto lowest = static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  for (const auto& directory : internal::CgroupDirectories("memory", root)) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      // For no limit, v2 says "max" and v1 a huge number.
      std::ifstream file(directory / name);
      if (size_t limit = 0; file >> limit) lowest = std::min(lowest, limit);
    }
  }
  return lowest;
}

}  // namespace spool::server
