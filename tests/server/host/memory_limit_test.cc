#include "server/host/memory_limit.h"

#include <gtest/gtest.h>

#include "server/engine/limits.h"
#include "tests/server/scratch_directory.h"

namespace spool::server {
namespace {

TEST(MemoryLimitTest, TakesTheLowestOfTheAncestorsInV2) {
  const ScratchDirectory root;
  root.Write("proc/self/cgroup", "0::/pods/pod/spool\n");
  root.Write("proc/self/mountinfo", "30 20 0:26 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n");
  root.Write("sys/fs/cgroup/pods/memory.max", "134217728\n");
  root.Write("sys/fs/cgroup/pods/pod/memory.max", "67108864\n");
  root.Write("sys/fs/cgroup/pods/pod/spool/memory.max", "max\n");
  EXPECT_EQ(MemoryLimit(root.path()), 64 * kMiB);
}

TEST(MemoryLimitTest, ReadsV1AndFallsBackOnTheMachinesMemory) {
  const ScratchDirectory root;
  const size_t machine = MemoryLimit(root.path());
  root.Write("proc/self/cgroup", "4:memory:/docker/1\n1:cpu:/\n0::/\n");
  root.Write("proc/self/mountinfo",
             "40 36 0:36 /docker/1 /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n");
  root.Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "33554432\n");
  EXPECT_EQ(MemoryLimit(root.path()), 32 * kMiB);
  root.Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(MemoryLimit(root.path()), machine);
}

}  // namespace
}  // namespace spool::server
