// One measurement of one contender, printed as a number. compare.py starts the servers.

#include <algorithm>
#include <chrono>
#include <exception>
#include <iostream>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "tests/bench/daemon/controls.h"
#include "tests/bench/daemon/queue.h"

namespace spool::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr char kUsage[] =
    "usage: daemon_bench spool-disk|spool-memory|redis-safe|redis-lossy SOCKET "
    "(rate SECONDS | latency SECONDS | fill TASKS)\n"
    "       daemon_bench controls-disk|controls-memory SOCKET SHAPE TASKS";

// From the first submission to the last result, in tasks a second.
double Rate(Queue& queue, Seconds duration) {
  const uint64_t before = queue.payloads.checked();
  const Clock::time_point start = Clock::now();
  while (Clock::now() - start < duration) queue.Stream(kWindow);
  queue.Drain();
  return static_cast<double>(queue.payloads.checked() - before) /
         Seconds(Clock::now() - start).count();
}

// The median, in microseconds.
double Latency(Queue& queue, Seconds duration) {
  std::vector<Clock::duration> times;
  const Clock::time_point start = Clock::now();
  for (Clock::time_point sent = start; sent - start < duration; sent += times.back()) {
    queue.RoundTrip();
    times.push_back(Clock::now() - sent);
  }
  std::ranges::sort(times);
  return std::chrono::duration<double, std::micro>(times[times.size() / 2]).count();
}

double Measure(const std::vector<std::string>& args) {
  if (args.size() != 4) throw std::invalid_argument(kUsage);
  const std::string& contender = args[0];
  const std::string& workload = args[2];
  if (contender.starts_with("controls")) {
    return CostOfControl(args[1], contender == "controls-disk", workload, std::stoull(args[3]));
  }
  const std::unique_ptr<Queue> queue = contender.starts_with("spool")
                                           ? ConnectToSpool(args[1], contender == "spool-disk")
                                           : ConnectToRedis(args[1], contender == "redis-safe");
  if (workload == "fill") {
    queue->Fill(std::stoull(args[3]));
    return static_cast<double>(queue->payloads.sent());
  }
  const auto measure = workload == "rate" ? Rate : Latency;
  const Seconds duration(std::stod(args[3]));
  measure(*queue, duration / 5);  // Warms up.
  return measure(*queue, duration);
}

}  // namespace
}  // namespace spool::bench

int main(int argc, char** argv) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  try {
    std::cout << spool::bench::Measure({argv + 1, argv + argc}) << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "daemon_bench: " << error.what() << '\n';
    return 1;
  }
}
