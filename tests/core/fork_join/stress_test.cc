// Seeded random trees that mix every way of forking and joining, with failures and stops.

#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <deque>
#include <functional>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "spool/fork_join_pool.h"
#include "tests/core/fork_join/trees.h"

namespace spool {
namespace {

// Visits each of a range of cells once. The cells are plain, so ThreadSanitizer checks the joins.
class RandomTree {
 public:
  static constexpr int kCells = 1500;

  explicit RandomTree(uint32_t seed) : seed_(seed) {}

  int Visit(int begin = 0, int end = kCells) {
    std::minstd_rand random(seed_ * 7919 + begin * kCells + end);
    random.discard(2);
    if (end - begin == 1) return VisitCell(begin, random());
    const int ways = std::min<int>(end - begin, 2 + static_cast<int>(random() % 4));
    std::vector<std::function<int()>> parts;
    for (int from = begin, left = ways - 1; left >= 0; --left) {
      const int to = left == 0 ? end : from + 1 + static_cast<int>(random() % (end - left - from));
      parts.emplace_back([=, this] { return Visit(from, to); });
      from = to;
    }
    std::ranges::shuffle(parts, random);
    switch (random() % 4) {
      case 0:
        return BySpawns(parts);
      case 1:
        return ByForks(parts, random);
      default:
        return ParallelReduce(0, ways, 0, [&](int i, int) { return parts[i](); }, std::plus(), 1);
    }
  }

  bool EachVisited(int at_least) const {
    return std::ranges::all_of(cells_,
                               [&](int visits) { return visits >= at_least && visits <= 1; });
  }

 private:
  int VisitCell(int index, uint64_t dice) {
    if (dice % 256 == 0) {
      const ManagedBlock blocking;
      std::this_thread::yield();
    } else if (dice % 64 == 0) {
      EXPECT_ANY_THROW(Join([] { throw std::out_of_range("caught"); }, [] {}));
    }
    return ++cells_[index];
  }

  static int BySpawns(const std::vector<std::function<int()>>& parts) {
    std::vector<Future<int>> futures(parts.size());
    std::ranges::transform(parts, futures.begin(), [](const auto& part) { return Spawn(part); });
    int sum = 0;
    for (Future<int>& future : futures) sum += future.Get();
    return sum;
  }

  static int ByForks(const std::vector<std::function<int()>>& parts, std::minstd_rand& random) {
    std::deque<Fork<std::function<int()>>> forks(parts.begin(), parts.end());
    std::vector<size_t> order(parts.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    int sum = 0;
    for (const size_t i : order) sum += forks[i].Cancel() ? parts[i]() : forks[i].Join();
    return sum;
  }

  const uint32_t seed_;
  std::array<int, kCells> cells_{};
};

class StressTest : public PoolShapeTest {
 protected:
  static constexpr int kTrees = 12;

  StressTest() {
    for (int i = 0; i < kTrees; ++i) {
      RandomTree& tree = trees_.emplace_back(parallelism_ * kTrees + i);
      roots_.push_back(pool_.Submit([&tree] { return tree.Visit(); }));
    }
  }

  ~StressTest() override { pool_.AwaitQuiescence(); }

  void ExpectComplete(int tree) {
    EXPECT_EQ(roots_[tree].Get(), RandomTree::kCells) << "tree " << tree;
    EXPECT_TRUE(trees_[tree].EachVisited(1)) << "tree " << tree;
  }

  std::deque<RandomTree> trees_;
  std::vector<Future<int>> roots_;
};
INSTANTIATE_TEST_SUITE_P(, StressTest, PoolShapeTest::Shapes(1, 2, 3, 8, 64), PoolShapeTest::Name);

TEST_P(StressTest, EachLeafRunsOnceWhileThePoolIsResized) {
  ForkJoinPool::Options options = pool_.options();
  for (int i = 0; i < kTrees; ++i) {
    ExpectComplete(i);
    options.parallelism = i % 3 == 1 ? 1 : parallelism_;
    options.async = i % 2 == 0;
    pool_.Update(options);
  }
}

TEST_P(StressTest, CancellingSomeTreesLeavesTheOthersWhole) {
  for (int i = 0; i < kTrees; i += 2) {
    ExpectComplete(i);
    roots_[i + 1].Cancel();
  }
  pool_.AwaitQuiescence();
  for (const RandomTree& tree : trees_) EXPECT_TRUE(tree.EachVisited(0));
}

TEST_P(StressTest, ShutdownNowLeavesNoPartialSuccess) {
  ExpectComplete(0);
  pool_.ShutdownNow();
  ASSERT_TRUE(pool_.AwaitTermination(kForever));
  for (int i = 1; i < kTrees; ++i) {
    if (roots_[i].Status() == FutureStatus::kSucceeded) {
      ExpectComplete(i);
    } else {
      EXPECT_THROW(roots_[i].Get(), CancelledError);
    }
  }
}

TEST(LifeTest, ShortLivedPoolsNeverHang) {
  for (int i = 0; i < 500; ++i) {
    ForkJoinPool pool({.parallelism = size_t{1} + i % 4, .use_membarrier = i % 3 != 0});
    ASSERT_EQ(pool.Invoke([] { return Fib(8) + SpawnFib(4); }), 24);
  }
}

// Makes the kernel refuse membarrier to this thread and those it starts, as a sandbox does.
void RefuseMembarrier() {
  std::array<sock_filter, 4> filter = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog program = {.len = filter.size(), .filter = filter.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0) {
    std::abort();
  }
}

TEST(SandboxDeathTest, StealsFromABusyOwnerWhenTheKernelRefusesMembarrier) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto sandboxed = [] {
    RefuseMembarrier();
    ForkJoinPool pool({.parallelism = 2});
    std::_Exit(
        static_cast<int>(pool.Invoke([] { return Fib(6) + OnThief([] { return Fib(6); }); })));
  };
  EXPECT_EXIT(sandboxed(), testing::ExitedWithCode(16), "");
}

TEST(SandboxDeathTest, TreesCompleteWhenTheRefusalComesLate) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto sandboxed = [] {
    ForkJoinPool pool({.parallelism = 4});
    RefuseMembarrier();
    std::_Exit(pool.Invoke([] { return RandomTree(1).Visit(); }) == RandomTree::kCells ? 0 : 1);
  };
  EXPECT_EXIT(sandboxed(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace spool
