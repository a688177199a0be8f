// The work that every C++ contender does, and how it is timed. Jdk.java mirrors this file.

#ifndef SPOOL_TESTS_BENCH_LIBRARY_WORKLOADS_H_
#define SPOOL_TESTS_BENCH_LIBRARY_WORKLOADS_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace spool::bench {

using Clock = std::chrono::steady_clock;

// Keyed by "contender row". Each gives the row's figure.
using Rows = std::map<std::string, std::function<double()>>;

// Prints the figure that the two arguments name.
int Main(int argc, char** argv, const Rows& rows);

// Ends the program if a contender's result is wrong.
void Check(bool correct, const char* what);

// The median time of `run`, after a warm-up.
double Seconds(const std::function<void()>& run);

// Counts tasks with no shared cache line, which would cost more than the task.
class Tally {
 public:
  static void Count() {
    if (slot_ == nullptr) [[unlikely]] {
      slot_ = NewSlot();
    }
    slot_->store(slot_->load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }

  // Runs `submit`, and waits until exactly `tasks` more have been counted.
  static void Expect(int64_t tasks, const std::function<void()>& submit);

 private:
  static std::atomic<int64_t>* NewSlot();
  static inline constinit thread_local std::atomic<int64_t>* slot_ = nullptr;
};

void OnThreads(int threads, const std::function<void()>& body);

constexpr uint64_t Mix(uint64_t value) {
  value = (value ^ (value >> 31)) * 0x9E3779B97F4A7C15;
  return value ^ (value >> 29);
}

// Millions of tasks a second. `execute(task)` hands one to the pool.
template <typename Execute>
double EmptyTasks(int producers, Execute execute, int tasks = 2'000'000) {
  const auto produce = [&] {
    for (int i = tasks / producers; i > 0; --i) execute([] { Tally::Count(); });
  };
  return tasks / 1e6 /
         Seconds([&] { Tally::Expect(tasks, [&] { OnThreads(producers, produce); }); });
}

inline constexpr int kBatch = 1000;

// Millions of tasks a second. `batch()` returns the sum of kBatch tasks, which return 0, 1, 2...
double Batches(int producers, const std::function<int64_t()>& batch);

// As Batches. `submit(task)` returns a future, and `get(future)` waits for it.
template <typename Submit, typename Get>
double Futures(int producers, Submit submit, Get get) {
  return Batches(producers, [&] {
    const auto task = [](int64_t i) { return [i] { return i; }; };
    std::vector<decltype(submit(task(0)))> futures;
    futures.reserve(kBatch);
    for (int i = 0; i < kBatch; ++i) futures.push_back(submit(task(i)));
    int64_t sum = 0;
    for (auto& future : futures) sum += get(future);
    return sum;
  });
}

// A chain of `steps` multiplications that cannot be optimised away, and the seconds that it takes.
void Burn(int steps);
double TimeOfBurn(int steps);

// The percentage of two cores' time that goes into tasks of one microsecond.
template <typename Execute>
double MicrosecondTasks(Execute execute) {
  constexpr int kTasks = 100'000;
  const int steps = static_cast<int>(1e-6 / TimeOfBurn(1000) * 1000);
  const double ideal = TimeOfBurn(steps) * kTasks / 2;
  const auto produce = [&] {
    for (int i = 0; i < kTasks; ++i) {
      execute([steps] {
        Burn(steps);
        Tally::Count();
      });
    }
  };
  return 100 * ideal / Seconds([&] { Tally::Expect(kTasks, produce); });
}

// Milliseconds for `fib(35)`.
double Fibonacci(const std::function<int64_t(int)>& fib);

// A binomial tree, as in the Unbalanced Tree Search benchmark but with a cheap hash: the root has
// 2,000 children, and any other node has eight, with a chance just under 1/8, or none. Nearly all
// subtrees are tiny and a few are huge; the deepest leaf is 1,515 levels down.
struct Node {
  Node Child(int number) const {
    const uint64_t hash = Mix(seed + number);
    return {.seed = hash, .children = (hash >> 40) < 2'095'055 ? 8 : 0};
  }

  uint64_t seed;
  int children;  // numbered from 1
};

int64_t SerialSize(Node node);

// Milliseconds for `size` to count the tree's 4.3 million nodes, with a task for each.
double UnbalancedTree(const std::function<int64_t(Node)>& size);

// Milliseconds for a number of loops. `loop(count, body)` calls `body(from, to)` in parallel.
enum class Loop : uint8_t { kEven, kSkewed, kShort };
using LoopBody = std::function<void(size_t, size_t)>;
double Loops(Loop kind, const std::function<void(size_t, const LoopBody&)>& loop);

// Nanoseconds for one timer. `schedule_and_cancel(delays)` returns how many it cancelled.
using Delays = std::span<const std::chrono::nanoseconds>;
double Timers(const std::function<size_t(Delays)>& schedule_and_cancel);

struct Alarm {
  void operator()() const {
    *lateness = Clock::now() - due;
    Tally::Count();
  }

  Clock::time_point due;
  Clock::duration* lateness;
};

// The 99th percentile, in microseconds, of 100,000 timers that come due within one second.
// `schedule(alarm)` arranges for `alarm()` to be called at `alarm.due`.
double Lateness(const std::function<void(Alarm)>& schedule);

}  // namespace spool::bench

#endif  // SPOOL_TESTS_BENCH_LIBRARY_WORKLOADS_H_
