#ifndef SPOOL_CORE_SRC_CGROUP_H_
#define SPOOL_CORE_SRC_CGROUP_H_

#include <filesystem>
#include <string_view>
#include <vector>

namespace spool::internal {

// The directories whose `controller` ("cpu", "memory") limits this process: its own cgroup's and
// those of its visible ancestors, v1 and v2 alike. /proc and /sys are looked for under `root`.
std::vector<std::filesystem::path> CgroupDirectories(std::string_view controller,
                                                     const std::filesystem::path& root = "/");

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_CGROUP_H_
