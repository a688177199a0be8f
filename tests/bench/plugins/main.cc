// plugin_bench SCRATCH_DIR prints "NAME<tab>NANOSECONDS" for each thing that it measures.

#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <string>
#include <string_view>

#include "server/engine/limits.h"
#include "server/plugins/crash_guard.h"
#include "server/plugins/plugin_catalog.h"
#include "spool/fork_join_pool.h"

namespace spool::server {
namespace {

constexpr int kN = 35;
constexpr std::string_view kFibOfN = "9227465";
constexpr int kJoins = 14'930'351;
constexpr int kEchoes = 5'000'000;

int64_t Fib(int n) {
  if (n < 2) return n;
  const auto [a, b] = spool::Join([n] { return Fib(n - 1); }, [n] { return Fib(n - 2); });
  return a + b;
}

template <typename Work>
void Measure(const std::string& name, int count, std::string_view expected, Work work) {
  const auto start = std::chrono::steady_clock::now();
  const std::string result = work();
  const std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
  if (result != expected) {
    std::cerr << name << " gave " << result << '\n';
    std::exit(EXIT_FAILURE);
  }
  std::cout << name << '\t' << took.count() / count << '\n';
}

void MeasureJoins(const TaskType& fib, size_t workers) {
  ForkJoinPool pool({.parallelism = workers});
  const std::string input = std::to_string(kN);
  const auto in_library = [&] { return std::to_string(Fib(std::stoi(input))); };
  const auto in_plugin = [&] {
    std::string output;
    fib.Run({.task_id = 1, .input = input, .stop = this_task::Token(), .max_output_bytes = kKiB},
            output);
    return output;
  };
  pool.Invoke(in_library);  // Starts the workers.
  const std::string suffix = "-" + std::to_string(workers);
  Measure("library-join" + suffix, kJoins, kFibOfN, [&] { return pool.Invoke(in_library); });
  Measure("plugin-join" + suffix, kJoins, kFibOfN, [&] { return pool.Invoke(in_plugin); });
}

void MeasureEcho(const std::string& name, const TaskType& echo) {
  const std::string input(64, 'x');
  const std::string request_id(32, 'r');
  Invocation task = {
      .input = input, .max_output_bytes = kKiB, .pool = "default", .request_id = request_id};
  Measure(name, kEchoes, input, [&] {
    std::string output;
    while (++task.task_id <= kEchoes) {
      output.clear();
      echo.Run(task, output);
    }
    return output;
  });
}

void MeasureAll(const std::filesystem::path& scratch) {
  const auto guard = CrashGuard::Open(scratch / "notes").value();
  PluginCatalog::Options options = {.directories = {BundledPluginDirectory()},
                                    .candidate = FIB_PLUGIN};
  const auto bare = PluginCatalog::Load(options).value();
  options.guard = guard.get();
  const auto guarded = PluginCatalog::Load(options).value();
  for (const size_t workers : {1, 2}) MeasureJoins(*guarded->Find("fib"), workers);
  MeasureEcho("unguarded-echo", *bare->Find("echo"));
  MeasureEcho("guarded-echo", *guarded->Find("echo"));
}

}  // namespace
}  // namespace spool::server

int main(int argc, char** argv) {
  if (argc != 2) return EXIT_FAILURE;
  spool::server::MeasureAll(argv[1]);
}
