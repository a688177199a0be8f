// Model checks: the shipped lock-free code, compiled against shadow/spool/internal/ and run by
// Relacy through many interleavings and stale reads that the C++ memory model allows.
//
//   struct HandOver : Scenario {
//     static constexpr int kThreads = 2;
//     void RunThread(int index) override { ... Require(value == 42); }
//   };
//   TEST(QueueModel, HandsOver) { EXPECT_TRUE(Holds(Check::Of<HandOver>())); }
//   TEST(QueueModel, NeedsEveryOrdering) {
//     EXPECT_TRUE(FailsWhenWeakened({"queue.h"}, {Check::Of<HandOver>()}));
//   }

#ifndef SPOOL_TESTS_CORE_MODEL_MODEL_CHECK_H_
#define SPOOL_TESTS_CORE_MODEL_MODEL_CHECK_H_

#include <gtest/gtest.h>

#include <string_view>
#include <vector>

#include "tests/core/model/relacy_bridge.h"

namespace spool::model {

struct Check {
  template <typename S>
  static Check Of(int executions = 20'000) {
    static_assert(S::kThreads <= kMaxThreads);
    return {[]() -> Scenario* { return new S; }, S::kThreads, executions};
  }

  Scenario* (*make)();
  int threads;
  int executions;
};

testing::AssertionResult Holds(const Check& check);

// Takes each ordering and fence in `files` that the checks reach, weakens that one alone, and
// succeeds if one of the checks then fails every time. seq_cst becomes acquire or release, those
// become relaxed, and a fence goes. `files` are the ends of paths.
testing::AssertionResult FailsWhenWeakened(const std::vector<std::string_view>& files,
                                           const std::vector<Check>& checks);

}  // namespace spool::model

#endif  // SPOOL_TESTS_CORE_MODEL_MODEL_CHECK_H_
