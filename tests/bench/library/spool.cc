// Spool's entries, with default settings but for the queue, which is unbounded like the peers'.

#include <functional>
#include <vector>

#include "spool/fork_join_pool.h"
#include "spool/scheduled_thread_pool_executor.h"
#include "spool/thread_pool_executor.h"
#include "spool/timer_queue.h"
#include "tests/bench/library/workloads.h"

namespace spool::bench {
namespace {

ThreadPoolExecutor Threads(size_t threads = 2) {
  return ThreadPoolExecutor({.core_threads = threads, .queue_capacity = kUnbounded});
}

ForkJoinPool Workers(size_t workers = 2) {
  return ForkJoinPool({.parallelism = workers, .queue_capacity = kUnbounded});
}

double Execute(ExecutorService&& pool, int producers) {
  return EmptyTasks(producers, [&](auto task) { pool.Execute(task); });
}

double Submit(ExecutorService&& pool, int producers) {
  return Futures(
      producers, [&](auto task) { return pool.Submit(task); },
      [](auto& future) { return future.Get(); });
}

double Microsecond(ExecutorService&& pool) {
  return MicrosecondTasks([&](auto task) { pool.Execute(task); });
}

double Priorities(ExecutorService&& pool) {
  uint64_t serial = 0;
  const auto priority = [&] { return Priority{static_cast<int>(Mix(++serial) & 15)}; };
  return EmptyTasks(1, [&](auto task) { pool.Execute(task, priority()); }, 500'000);
}

double Continuations(ExecutorService&& pool) {
  const auto same = [](int64_t value) { return value; };
  return Futures(
      1, [&](auto task) { return pool.Submit(task).Then(same).Then(same); },
      [](auto& future) { return future.Get(); });
}

double AllAtOnce(ExecutorService&& pool) {
  return Batches(1, [&] {
    const auto task = [](int64_t i) { return [i] { return i; }; };
    std::vector<decltype(task(0))> tasks;
    tasks.reserve(kBatch);
    for (int i = 0; i < kBatch; ++i) tasks.push_back(task(i));
    int64_t sum = 0;
    for (auto& future : pool.InvokeAll(std::move(tasks))) sum += future.Get();
    return sum;
  });
}

int64_t Fib(int n) {
  if (n < 2) return n;
  auto left = Fork([n] { return Fib(n - 1); });
  const int64_t right = Fib(n - 2);
  return left.Join() + right;
}

int64_t SpawnFib(int n) {
  if (n < 2) return n;
  auto left = Spawn([n] { return SpawnFib(n - 1); });
  const int64_t right = SpawnFib(n - 2);
  return left.Get() + right;
}

// Forks the last child, and goes on as if the node had one fewer.
int64_t Size(Node node) {
  if (node.children == 0) return 1;
  auto last = Fork([node] { return Size(node.Child(node.children)); });
  const int64_t rest = Size({.seed = node.seed, .children = node.children - 1});
  return rest + last.Join();
}

double FibOn(ForkJoinPool&& pool) {
  return Fibonacci([&](int n) { return pool.Invoke([n] { return Fib(n); }); });
}

double TreeOn(ForkJoinPool&& pool) {
  return UnbalancedTree([&](Node root) { return pool.Invoke([root] { return Size(root); }); });
}

double LoopsOf(Loop kind) {
  return Workers().Invoke([kind] {
    return Loops(kind, [](size_t count, const LoopBody& body) { ParallelFor(0U, count, body); });
  });
}

// `schedule(delay)` gives a handle for `cancel`.
template <typename Schedule, typename Cancel>
double ScheduleAndCancel(Schedule schedule, Cancel cancel) {
  std::vector<decltype(schedule(Duration()))> timers;
  return Timers([&](Delays delays) {
    for (const auto delay : delays) timers.push_back(schedule(delay));
    size_t cancelled = 0;
    for (auto& timer : timers) cancelled += cancel(timer) ? 1 : 0;
    timers.clear();
    return cancelled;
  });
}

double PoolTimers() {
  ScheduledThreadPoolExecutor pool({.core_threads = 1});
  return ScheduleAndCancel([&](Duration delay) { return pool.Schedule(delay, [] {}); },
                           [](auto& future) { return future.Cancel(); });
}

double QueueTimers() {
  TimerQueue queue;
  return ScheduleAndCancel([&](Duration delay) { return queue.Schedule(Deadline(delay), [] {}); },
                           [&](TimerId timer) { return queue.Cancel(timer); });
}

double PoolLateness() {
  ScheduledThreadPoolExecutor pool({.core_threads = 1});
  return Lateness([&](Alarm alarm) { pool.Schedule(alarm.due - Clock::now(), alarm); });
}

double QueueLateness() {
  TimerQueue queue;
  return Lateness([&](Alarm alarm) { queue.Schedule(alarm.due, alarm); });
}

Rows AllRows() {
  return {
      {"spool execute-1", [] { return Execute(Threads(), 1); }},
      {"spool execute-2", [] { return Execute(Threads(), 2); }},
      {"spool execute-64", [] { return Execute(Threads(64), 2); }},
      {"spool-fj execute-1", [] { return Execute(Workers(), 1); }},
      {"spool-fj execute-2", [] { return Execute(Workers(), 2); }},
      {"spool submit-1", [] { return Submit(Threads(), 1); }},
      {"spool submit-2", [] { return Submit(Threads(), 2); }},
      {"spool microsecond", [] { return Microsecond(Threads()); }},
      {"spool priority", [] { return Priorities(Threads()); }},
      {"spool then", [] { return Continuations(Threads()); }},
      {"spool invoke-all", [] { return AllAtOnce(Threads()); }},
      {"spool fib-1", [] { return FibOn(Workers(1)); }},
      {"spool fib-2", [] { return FibOn(Workers(2)); }},
      {"spool fib-64", [] { return FibOn(Workers(64)); }},
      {"spool-no-membarrier fib-2",
       [] { return FibOn(ForkJoinPool({.parallelism = 2, .use_membarrier = false})); }},
      {"spool-spawn fib-2", [] { return Workers().Invoke([] { return Fibonacci(SpawnFib); }); }},
      {"spool tree-1", [] { return TreeOn(Workers(1)); }},
      {"spool tree-2", [] { return TreeOn(Workers(2)); }},
      {"serial tree-1", [] { return UnbalancedTree(SerialSize); }},
      {"serial tree-2", [] { return UnbalancedTree(SerialSize); }},
      {"spool for-even", [] { return LoopsOf(Loop::kEven); }},
      {"spool for-skewed", [] { return LoopsOf(Loop::kSkewed); }},
      {"spool for-short", [] { return LoopsOf(Loop::kShort); }},
      {"spool timers", PoolTimers},
      {"spool-timer-queue timers", QueueTimers},
      {"spool lateness", PoolLateness},
      {"spool-timer-queue lateness", QueueLateness},
  };
}

}  // namespace
}  // namespace spool::bench

int main(int argc, char** argv) { return spool::bench::Main(argc, argv, spool::bench::AllRows()); }
