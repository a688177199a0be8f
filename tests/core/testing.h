// What the library's tests share. They wait on conditions; only a failure takes kPatience.

#ifndef SPOOL_TESTS_CORE_TESTING_H_
#define SPOOL_TESTS_CORE_TESTING_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <malloc.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "spool/executor.h"

namespace spool {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

inline constexpr std::chrono::seconds kPatience{60};

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

// What malloc has handed out. A sanitizer's allocator does not say, and gives 0.
inline size_t AllocatedBytes() {
  const struct mallinfo2 info = mallinfo2();
  return info.uordblks + info.hblkhd;
}

// Polls `condition` until it holds.
template <typename Condition>
[[nodiscard]] bool Eventually(Condition condition) {
  const TimePoint deadline = Deadline(kPatience);
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(50us);
  }
  return true;
}

// Waits until the pool has so many threads, active ones, and queued tasks.
inline testing::AssertionResult Settles(const ExecutorService& pool, size_t threads, size_t active,
                                        size_t queued) {
  PoolStats stats;
  if (Eventually([&] {
        stats = pool.Stats();
        return stats.threads == threads && stats.active == active && stats.queued == queued;
      })) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << stats.threads << " threads, " << stats.active << " active, "
                                     << stats.queued << " queued";
}

// Holds the tasks that reach it until it is opened, or they are asked to stop.
class Gate {
 public:
  void Open() { open_ = true; }

  // Returns why it was asked to stop, if it was.
  auto Hold() {
    return [this](StopToken stop) {
      ++arrivals_;
      EXPECT_TRUE(Eventually([&] { return open_ || stop.StopRequested(); }));
      return stop.Reason();
    };
  }

  [[nodiscard]] bool Reached(int count = 1) const {
    return Eventually([&] { return arrivals_ >= count; });
  }

 private:
  std::atomic<bool> open_{false};
  std::atomic<int> arrivals_{0};
};

// What happened, in order.
template <typename T>
class Log {
 public:
  void Add(T entry) {
    const std::lock_guard lock(mutex_);
    entries_.push_back(std::move(entry));
  }

  // A task that adds `entry`.
  auto Adding(T entry) {
    return [this, entry = std::move(entry)] { Add(entry); };
  }

  std::vector<T> entries() const {
    const std::lock_guard lock(mutex_);
    return entries_;
  }

  // The entries, once there are `count` of them.
  std::vector<T> Await(size_t count) const {
    EXPECT_TRUE(Eventually([&] { return entries().size() >= count; }));
    return entries();
  }

 private:
  mutable std::mutex mutex_;
  std::vector<T> entries_;
};

// A task that does nothing but say why it was dropped.
struct DropSpy {
  void operator()() const {}
  void Drop(DropReason reason) const { log->Add(reason); }
  Log<DropReason>* log;
};

inline auto IsRejected(Admission reason) {
  return testing::Throws<RejectedError>(testing::Property(&RejectedError::reason, reason));
}

}  // namespace spool

#endif  // SPOOL_TESTS_CORE_TESTING_H_
