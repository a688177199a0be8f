#include <spool/fork_join_pool.h>
#include <spool/thread_pool_executor.h>

#include <iostream>

long Fib(int n) {
  if (n < 2) return n;
  auto left = spool::Fork([n] { return Fib(n - 1); });
  const long right = Fib(n - 2);
  return left.Join() + right;
}

int main() {
  spool::ThreadPoolExecutor pool({.core_threads = 2, .max_threads = 8, .queue_capacity = 1024});
  spool::ForkJoinPool workers({.parallelism = 2});
  std::cout << pool.Submit([] { return 42; }).Get() << ' '
            << workers.Invoke([] { return Fib(20); });
}
