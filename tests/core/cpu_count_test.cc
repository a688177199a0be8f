#include "spool/cpu_count.h"

#include <sched.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "spool/thread_pool_executor.h"
#include "tests/core/testing.h"

namespace spool {
namespace {

class CgroupQuota : public testing::Test {
 protected:
  CgroupQuota() { EXPECT_NE(mkdtemp(root_.data()), nullptr); }
  ~CgroupQuota() override { std::filesystem::remove_all(root_); }

  void Write(const std::string& path, const std::string& text) {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << text << '\n';
  }

  size_t Quota() const { return internal::CgroupCpuQuota(root_); }

 private:
  std::string root_ = testing::TempDir() + "cgroup-XXXXXX";
};

TEST_F(CgroupQuota, IsUnlimitedWithoutCgroups) { EXPECT_EQ(Quota(), SIZE_MAX); }

TEST_F(CgroupQuota, V2TakesTheTightestAncestorAndRoundsUp) {
  Write("/proc/self/mountinfo", "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw");
  Write("/proc/self/cgroup", "0::/pod/app");
  Write("/sys/fs/cgroup/pod/app/cpu.max", "max 100000");
  EXPECT_EQ(Quota(), SIZE_MAX);
  Write("/sys/fs/cgroup/pod/app/cpu.max", "800000 100000");
  Write("/sys/fs/cgroup/pod/cpu.max", "150000 100000");
  EXPECT_EQ(Quota(), 2);
}

TEST_F(CgroupQuota, V1InAContainerThatSeesOnlyItsOwnSubtree) {
  Write("/proc/self/mountinfo",
        "31 23 0:27 /docker/x /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
        "32 23 0:28 /docker/x /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct");
  Write("/proc/self/cgroup", "5:cpuset:/elsewhere\n4:cpu,cpuacct:/docker/x\n0::/");
  Write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000");
  Write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1");
  EXPECT_EQ(Quota(), SIZE_MAX);
  Write("/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "200000");
  EXPECT_EQ(Quota(), 2);
}

TEST(AvailableCpus, FollowsTheAffinityAndSizesADefaultPool) {
  ThreadPoolExecutor pinned({.thread_factory = {.cpus = {sched_getcpu()}}});
  EXPECT_EQ(pinned.Submit([] { return ThreadPoolOptions().core_threads; }).Get(), 1);
  EXPECT_EQ(pinned.Prestart() + 1, AvailableCpus());
}

}  // namespace
}  // namespace spool
