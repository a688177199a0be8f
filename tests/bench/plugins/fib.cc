// Fibonacci with no cut-off: nothing but joins.

#include <cstdint>
#include <string>
#include <string_view>

#include "spool/plugin.h"

namespace {

int64_t Fib(spool::TaskContext& task, int n) {
  if (n < 2) return n;
  const auto [a, b] =
      task.Join([&task, n] { return Fib(task, n - 1); }, [&task, n] { return Fib(task, n - 2); });
  return a + b;
}

}  // namespace

SPOOL_PLUGIN("bench", "1", plugin) {
  plugin.Add("fib", "", [](spool::TaskContext& task, std::string_view n) {
    return std::to_string(Fib(task, std::stoi(std::string(n))));
  });
}
