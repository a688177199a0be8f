// Computations and fixtures that the fork/join tests share.

#ifndef SPOOL_TESTS_CORE_FORK_JOIN_TREES_H_
#define SPOOL_TESTS_CORE_FORK_JOIN_TREES_H_

#include <gtest/gtest.h>

#include <cstdint>
#include <latch>
#include <string>
#include <tuple>

#include "spool/fork_join_pool.h"

namespace spool {

inline int64_t Fib(int n) {
  if (n < 2) return n;
  auto left = Fork([n] { return Fib(n - 1); });
  const int64_t right = Fib(n - 2);
  return left.Join() + right;
}

inline int64_t SpawnFib(int n) {
  if (n < 2) return n;
  Future<int64_t> left = Spawn([n] { return SpawnFib(n - 1); });
  const int64_t right = SpawnFib(n - 2);
  return left.Get() + right;
}

// Forks `function`, and joins it only once another worker has started it.
template <typename F>
auto OnThief(F function) {
  std::latch started(1);
  auto fork = Fork([&] {
    started.count_down();
    return function();
  });
  started.wait();
  return fork.Join();
}

// A pool for each pair of a parallelism and a choice of membarrier.
class PoolShapeTest : public testing::TestWithParam<std::tuple<size_t, bool>> {
 public:
  static auto Shapes(auto... parallelisms) {
    return testing::Combine(testing::Values(parallelisms...), testing::Bool());
  }

  static std::string Name(const testing::TestParamInfo<ParamType>& info) {
    const auto [parallelism, membarrier] = info.param;
    return std::to_string(parallelism) + (membarrier ? "Workers" : "WorkersNoMembarrier");
  }

 protected:
  const size_t parallelism_ = std::get<0>(GetParam());
  ForkJoinPool pool_{{.parallelism = parallelism_, .use_membarrier = std::get<1>(GetParam())}};
};

}  // namespace spool

#endif  // SPOOL_TESTS_CORE_FORK_JOIN_TREES_H_
