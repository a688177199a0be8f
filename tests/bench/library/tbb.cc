// oneTBB's entries. It has no futures of its own, and no timers.

#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/task_arena.h>

#include <future>
#include <memory>

#include "tests/bench/library/workloads.h"

namespace spool::bench {
namespace {

// `threads` in all, of which `callers` are threads that enter the arena themselves.
struct Arena {
  Arena(int threads, unsigned callers)
      : limit(tbb::global_control::max_allowed_parallelism, threads - callers + 1),
        arena(threads, callers) {}

  tbb::global_control limit;
  tbb::global_control stack{tbb::global_control::thread_stack_size, size_t{64} << 20};
  tbb::task_arena arena;
};

double Execute(int producers) {
  Arena pool(2, 0);
  return EmptyTasks(producers, [&](auto task) { pool.arena.enqueue(task); });
}

double Submit(int producers) {
  Arena pool(2, 0);
  const auto submit = [&](auto task) {
    auto promise = std::make_unique<std::promise<int64_t>>();
    auto future = promise->get_future();
    pool.arena.enqueue([task, promise = std::move(promise)] { promise->set_value(task()); });
    return future;
  };
  return Futures(producers, submit, [](auto& future) { return future.get(); });
}

double Microsecond() {
  Arena pool(2, 0);
  return MicrosecondTasks([&](auto task) { pool.arena.enqueue(task); });
}

int64_t Fib(int n) {
  if (n < 2) return n;
  int64_t left = 0;
  int64_t right = 0;
  tbb::parallel_invoke([&] { left = Fib(n - 1); }, [&] { right = Fib(n - 2); });
  return left + right;
}

int64_t Size(Node node) {
  if (node.children == 0) return 1;
  int64_t last = 0;
  int64_t rest = 0;
  tbb::parallel_invoke([&] { last = Size(node.Child(node.children)); },
                       [&] { rest = Size({.seed = node.seed, .children = node.children - 1}); });
  return rest + last;
}

void ParallelFor(size_t count, const LoopBody& body) {
  using Range = tbb::blocked_range<size_t>;
  tbb::parallel_for(Range(0, count), [&](const Range& part) { body(part.begin(), part.end()); });
}

template <typename F>
std::function<double()> Within(int threads, F measure) {
  return [=] { return Arena(threads, 1).arena.execute(measure); };
}

Rows AllRows() {
  return {
      {"tbb execute-1", [] { return Execute(1); }},
      {"tbb execute-2", [] { return Execute(2); }},
      {"tbb submit-1", [] { return Submit(1); }},
      {"tbb submit-2", [] { return Submit(2); }},
      {"tbb microsecond", Microsecond},
      {"tbb fib-1", Within(1, [] { return Fibonacci(Fib); })},
      {"tbb fib-2", Within(2, [] { return Fibonacci(Fib); })},
      {"tbb tree-1", Within(1, [] { return UnbalancedTree(Size); })},
      {"tbb tree-2", Within(2, [] { return UnbalancedTree(Size); })},
      {"tbb for-even", Within(2, [] { return Loops(Loop::kEven, ParallelFor); })},
      {"tbb for-skewed", Within(2, [] { return Loops(Loop::kSkewed, ParallelFor); })},
      {"tbb for-short", Within(2, [] { return Loops(Loop::kShort, ParallelFor); })},
  };
}

}  // namespace
}  // namespace spool::bench

int main(int argc, char** argv) { return spool::bench::Main(argc, argv, spool::bench::AllRows()); }
