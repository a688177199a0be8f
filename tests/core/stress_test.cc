// Seeded storms of every operation at once. Each task must meet exactly one end.

#include <algorithm>
#include <array>
#include <deque>
#include <latch>
#include <random>

#include "spool/scheduled_thread_pool_executor.h"
#include "spool/thread_pool_executor.h"
#include "tests/core/testing.h"

namespace spool {
namespace {

enum End { kRan, kRefused, kCancelled, kDiscarded, kReturned, kEnds };

class Ledger {
 public:
  struct Entry {
    void operator()() const { End(kRan); }
    void Drop(DropReason reason) const { End(kCancelled + static_cast<int>(reason)); }

    void End(int end) const {
      ++ledger->ends_[number];  // Not atomic: ThreadSanitizer checks the hand-over.
      ledger->totals_[end].fetch_add(1, std::memory_order_relaxed);
    }

    Ledger* ledger;
    size_t number;
  };

  explicit Ledger(size_t tasks) : ends_(tasks) {}

  Entry At(size_t number) { return {this, number}; }
  uint64_t Total(End end) const { return totals_[end]; }
  bool EachEndedOnce() const {
    return std::ranges::all_of(ends_, [](int ends) { return ends == 1; });
  }

 private:
  std::vector<int> ends_;
  std::array<std::atomic<uint64_t>, kEnds> totals_{};
};

template <typename Body>
void InParallel(size_t count, Body body) {
  std::deque<std::jthread> threads;
  for (size_t index = 0; index < count; ++index) threads.emplace_back(body, index);
}

void ShutDown(ExecutorService& pool, bool now) {
  if (now) {
    pool.ShutdownNow();
  } else {
    pool.Shutdown();
  }
}

ThreadPoolOptions RandomOptions(size_t workers, std::mt19937& random) {
  ThreadPoolOptions options = {.core_threads = random() % (workers + 1), .max_threads = workers};
  if (random() % 4 == 0) options.max_threads = std::max<size_t>(options.core_threads, 1);
  options.queue_capacity = std::array<size_t, 5>{0, 1, 7, 600, kUnbounded}[random() % 5];
  options.on_full = static_cast<OnFull>(random() % 5);
  if (options.on_full == OnFull::kDiscardOldest && options.queue_capacity == 0)
    options.queue_capacity = 2;
  options.keep_alive = std::array<Duration, 3>{1ns, 200us, kForever}[random() % 3];
  options.core_timeout = random() % 3 == 0;
  if (random() % 3 == 0) options.grow_after = random() % 100 * 1us;
  options.timing = random() % 3 == 0;
  return options;
}

class Stress : public testing::TestWithParam<size_t> {};
INSTANTIATE_TEST_SUITE_P(Workers, Stress, testing::Values(1, 2, 3, 8, 64),
                         testing::PrintToStringParamName());

TEST_P(Stress, EveryTaskIsAccountedForWhileEverythingChanges) {
  constexpr size_t kSubmitters = 4, kEach = 1500;
  for (unsigned seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 admin(seed * 100 + GetParam());
    Ledger ledger(kSubmitters * kEach);
    ThreadPoolExecutor pool(RandomOptions(GetParam(), admin));
    std::atomic<size_t> submitting = kSubmitters;
    InParallel(kSubmitters + 1, [&](size_t index) {
      while (index == kSubmitters && submitting > 0) {
        if (admin() % 4 == 0) pool.Pause();
        pool.Update(RandomOptions(GetParam(), admin));
        pool.Resume();
        EXPECT_LE(pool.Stats().active, GetParam());
        std::this_thread::sleep_for(300us);
      }
      if (index == kSubmitters) return;
      std::mt19937 random(seed * 10 + index);
      const Ticket ticket = pool.Reserve();
      std::array<QueuePlace, 16> places;
      for (size_t n = index * kEach; n < (index + 1) * kEach; ++n) {
        const Priority priority{random() % 4 == 0 ? static_cast<int>(random() % 5) - 2 : 0};
        QueuePlace& place = places[random() % places.size()];
        if (random() % 4 == 0) pool.Remove(place);
        try {
          if (random() % 2 == 0) {
            pool.Execute(ledger.At(n), priority);
          } else if (random() % 8 == 0) {
            place = pool.Redeem(ticket, ledger.At(n), priority);
          } else {
            Task task = ledger.At(n);
            place = pool.Offer(task, OnFull::kAbort, priority).place;
            if (task) ledger.At(n).End(kRefused);
          }
        } catch (const RejectedError&) {
          ledger.At(n).End(kRefused);
        }
      }
      --submitting;
    });
    ShutDown(pool, seed % 2 == 0);
    ASSERT_TRUE(pool.AwaitTermination(kPatience));
    EXPECT_TRUE(ledger.EachEndedOnce());
    const PoolStats stats = pool.Stats();
    EXPECT_EQ(stats.accepted + stats.refused, kSubmitters * kEach);
    EXPECT_EQ(stats.accepted, stats.completed + stats.cancelled + stats.displaced + stats.returned);
    EXPECT_EQ(stats.cancelled, ledger.Total(kCancelled));
    EXPECT_LE(stats.largest_threads, GetParam());
  }
}

TEST_P(Stress, EightSubmitWhileANinthShutsDown) {
  constexpr size_t kSubmitters = 8, kEach = 150;
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    Ledger ledger(kSubmitters * kEach);
    ThreadPoolExecutor pool({.core_threads = GetParam(),
                             .queue_capacity = seed / 2 * size_t{20},
                             .on_full = OnFull::kBlock});
    InParallel(kSubmitters + 1, [&](size_t index) {
      if (index == kSubmitters) {
        EXPECT_TRUE(Eventually([&] { return ledger.Total(kRan) >= seed * size_t{50}; }));
        return ShutDown(pool, seed % 2 == 0);
      }
      std::vector<Future<void>> futures;
      for (size_t n = index * kEach; n < (index + 1) * kEach; ++n) {
        try {
          futures.push_back(pool.Submit(ledger.At(n)));
        } catch (const RejectedError&) {
          ledger.At(n).End(kRefused);
        }
      }
      for (const Future<void>& future : futures) EXPECT_TRUE(future.WaitFor(kPatience));
    });
    ASSERT_TRUE(pool.AwaitTermination(kPatience));
    EXPECT_TRUE(ledger.EachEndedOnce());
  }
}

TEST_P(Stress, CancellationRacesWithRunningAndNeverStopsAnotherTask) {
  constexpr size_t kSubmitters = 3, kEach = 2000;
  Ledger ledger(kSubmitters * kEach);
  std::atomic<size_t> callbacks = 0;
  {
    ScheduledThreadPoolExecutor pool({.core_threads = GetParam()});
    InParallel(kSubmitters, [&](size_t index) {
      std::mt19937 random(index);
      for (size_t n = index * kEach; n < (index + 1) * kEach; ++n) {
        Future<void> future = random() % 2 == 0 ? pool.Submit(ledger.At(n))
                                                : pool.Schedule(random() % 20 * 1us, ledger.At(n));
        pool.Execute([](StopToken stop) { EXPECT_FALSE(stop.StopRequested()); });
        future.OnDone([&] { ++callbacks; });
        future.WaitFor(random() % 3 * 1ns);
        const bool cancelled = future.Cancel();
        EXPECT_EQ(future.Status(), cancelled ? FutureStatus::kCancelled : FutureStatus::kSucceeded);
      }
    });
  }
  EXPECT_EQ(callbacks, kSubmitters * kEach);
  EXPECT_TRUE(ledger.EachEndedOnce());
}

TEST_P(Stress, NoTaskWaitsBehindABusyWorkerWhileAnotherIsIdle) {
  ThreadPoolExecutor pool({.core_threads = GetParam()});
  for (int round = 0; round < 30; ++round) {
    std::latch all_running(static_cast<ptrdiff_t>(GetParam()));
    pool.InvokeAll(std::vector(GetParam(), [&] { all_running.arrive_and_wait(); }));
  }
  EXPECT_EQ(pool.Stats().accepted, 30 * GetParam());
}

TEST(Churn, PoolsThatLiveForAFewTasksNeverHang) {
  const size_t pools = kSanitized ? 2'000 : 100'000;
  std::atomic<size_t> runs = 0;
  InParallel(4, [&](size_t) {
    for (size_t i = 0; i < pools / 4; ++i) {
      ThreadPoolExecutor pool({.core_threads = 1 + i % 2});
      for (int task = 0; task < 3; ++task) pool.Execute([&] { ++runs; });
    }
  });
  EXPECT_EQ(runs, 3 * pools);
}

}  // namespace
}  // namespace spool
