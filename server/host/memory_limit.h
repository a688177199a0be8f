// How much memory the daemon may use, which its default budgets follow.

#ifndef SPOOL_SERVER_HOST_MEMORY_LIMIT_H_
#define SPOOL_SERVER_HOST_MEMORY_LIMIT_H_

#include <cstddef>
#include <filesystem>

namespace spool::server {

// The lowest of the machine's memory and the limits of the process's cgroup (v1 or v2) and its
// ancestors. Tests give a `root` that has a /proc and a /sys of their own making.
size_t MemoryLimit(const std::filesystem::path& root = "/");

}  // namespace spool::server

#endif  // SPOOL_SERVER_HOST_MEMORY_LIMIT_H_
