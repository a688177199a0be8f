#include "tests/bench/library/workloads.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace spool::bench {
namespace {

using namespace std::chrono_literals;

struct alignas(128) Slot {
  std::atomic<int64_t> count = 0;
};
std::array<Slot, 256> slots;
std::atomic<size_t> used_slots = 0;

int64_t Counted() {
  int64_t total = 0;
  for (size_t i = 0; i < used_slots; ++i) total += slots[i].count.load(std::memory_order_acquire);
  return total;
}

double Time(const std::function<void()>& run) {
  const auto start = Clock::now();
  run();
  return std::chrono::duration<double>(Clock::now() - start).count();
}

double MedianOver(double seconds, const std::function<void()>& run) {
  std::vector<double> times;
  double total = 0;
  while (total < seconds) total += times.emplace_back(Time(run));
  std::ranges::sort(times);
  return times[(times.size() - 1) / 2];
}

}  // namespace

int Main(int argc, char** argv, const Rows& rows) {
  const auto row = argc == 3 ? rows.find(std::string(argv[1]) + " " + argv[2]) : rows.end();
  if (row == rows.end()) {
    std::fprintf(stderr, "usage: %s CONTENDER ROW, one of:\n", argv[0]);
    for (const auto& [name, measure] : rows) std::fprintf(stderr, "  %s\n", name.c_str());
    return 2;
  }
  std::printf("%g\n", row->second());
  return 0;
}

void Check(bool correct, const char* what) {
  if (correct) return;
  std::fprintf(stderr, "wrong result: %s\n", what);
  std::_Exit(1);
}

double Seconds(const std::function<void()>& run) {
  const double first = Time(run);
  return first > 0.5 ? first : MedianOver(0.15, run);  // a long run is its own warm-up
}

std::atomic<int64_t>* Tally::NewSlot() { return &slots.at(used_slots++).count; }

void Tally::Expect(int64_t tasks, const std::function<void()>& submit) {
  const int64_t goal = Counted() + tasks;
  submit();
  const auto deadline = Clock::now() + 30s;
  while (Counted() < goal && Clock::now() < deadline) std::this_thread::sleep_for(200us);
  Check(Counted() == goal, "each task runs once");
}

void OnThreads(int threads, const std::function<void()>& body) {
  std::vector<std::jthread> others;
  for (int i = 1; i < threads; ++i) others.emplace_back(body);
  body();
}

double Batches(int producers, const std::function<int64_t()>& batch) {
  constexpr int kBatches = 200;
  const auto produce = [&] {
    for (int i = 0; i < kBatches / producers; ++i) {
      Check(batch() == kBatch * (kBatch - 1) / 2, "the sum of a batch");
    }
  };
  return kBatches * kBatch / 1e6 / Seconds([&] { OnThreads(producers, produce); });
}

void Burn(int steps) {
  static thread_local volatile uint64_t state = 1;
  uint64_t value = state;
  for (int i = 0; i < steps; ++i) value = Mix(value);
  state = value;
}

double TimeOfBurn(int steps) {
  const auto burns = [steps] {
    for (int i = 0; i < 1000; ++i) Burn(steps);
  };
  return MedianOver(0.05, burns) / 1000;
}

double Fibonacci(const std::function<int64_t(int)>& fib) {
  return 1e3 * Seconds([&] { Check(fib(35) == 9'227'465, "fib(35)"); });
}

int64_t SerialSize(Node node) {
  int64_t size = 1;
  for (int number = 1; number <= node.children; ++number) size += SerialSize(node.Child(number));
  return size;
}

double UnbalancedTree(const std::function<int64_t(Node)>& size) {
  constexpr Node kRoot = {.seed = Mix(243), .children = 2000};
  return 1e3 * Seconds([&] { Check(size(kRoot) == 4'299'089, "the size of the tree"); });
}

double Loops(Loop kind, const std::function<void(size_t, const LoopBody&)>& loop) {
  const size_t count = kind == Loop::kEven ? 4'000'000 : 10'000;
  const int loops = kind == Loop::kShort ? 1000 : 2;
  // In the skewed loop, the last hundredth of the indices has nearly all the work.
  const size_t first_heavy = kind == Loop::kSkewed ? count / 100 * 99 : count;
  const auto value = [first_heavy](size_t index) {
    uint64_t mixed = Mix(Mix(index));
    if (index >= first_heavy) {
      for (int i = 0; i < 50'000; ++i) mixed = Mix(mixed);
    }
    return mixed;
  };
  std::vector<uint64_t> values(count);
  const LoopBody body = [value, data = values.data()](size_t from, size_t to) {
    for (size_t i = from; i < to; ++i) data[i] += value(i);
  };
  uint64_t passes = 0;
  const double seconds = Seconds([&] {
    for (int i = 0; i < loops; ++i, ++passes) loop(count, body);
  });
  for (size_t i = 0; i < count; ++i) Check(values[i] == passes * value(i), "each index once");
  return 1e3 * seconds;
}

double Timers(const std::function<size_t(Delays)>& schedule_and_cancel) {
  std::vector<std::chrono::nanoseconds> delays(1'000'000);
  for (size_t i = 0; i < delays.size(); ++i) delays[i] = 1h + 1us * (Mix(i) >> 34);
  const auto run = [&] {
    Check(schedule_and_cancel(delays) == delays.size(), "each is cancelled");
  };
  return 1e9 * Seconds(run) / static_cast<double>(delays.size());
}

double Lateness(const std::function<void(Alarm)>& schedule) {
  constexpr int kTimers = 100'000;
  std::vector<Clock::duration> lateness(kTimers);
  Tally::Expect(kTimers, [&] {
    const auto start = Clock::now() + 100ms;
    for (int i = 0; i < kTimers; ++i) schedule({start + i * 10us, &lateness[i]});
    std::this_thread::sleep_until(start + 1s);
  });
  std::ranges::sort(lateness);
  Check(lateness.front() >= 0s, "no timer is early");
  return std::chrono::duration<double, std::micro>(lateness[lateness.size() / 100 * 99]).count();
}

}  // namespace spool::bench
