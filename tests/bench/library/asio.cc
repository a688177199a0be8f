// Asio's entries.

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/packaged_task.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <asio/thread_pool.hpp>
#include <deque>
#include <future>
#include <thread>
#include <vector>

#include "tests/bench/library/workloads.h"

namespace spool::bench {
namespace {

double Execute(int producers) {
  asio::thread_pool pool(2);
  return EmptyTasks(producers, [&](auto task) { asio::post(pool, task); });
}

double Submit(int producers) {
  asio::thread_pool pool(2);
  return Futures(
      producers, [&](auto task) { return asio::post(pool, std::packaged_task<int64_t()>(task)); },
      [](auto& future) { return future.get(); });
}

double Microsecond() {
  asio::thread_pool pool(2);
  return MicrosecondTasks([&](auto task) { asio::post(pool, task); });
}

// Naming the executor spares each timer a type-erased one.
using Timer =
    asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, asio::io_context::executor_type>;

// All on one thread, which is Asio's best case. A cancelled handler is freed only by running it.
double ScheduleAndCancel() {
  asio::io_context context(1);
  std::vector<Timer> timers;
  return Timers([&](Delays delays) {
    timers.reserve(delays.size());
    for (const auto delay : delays) timers.emplace_back(context, delay).async_wait([](auto) {});
    for (Timer& timer : timers) timer.cancel();
    context.restart();
    const size_t cancelled = context.poll();
    timers.clear();
    return cancelled;
  });
}

double TimerLateness() {
  asio::io_context context(1);
  std::deque<Timer> timers;
  const std::jthread runner([&context] {
    const auto work = asio::make_work_guard(context);
    context.run();
  });
  const double lateness = Lateness([&](Alarm alarm) {
    timers.emplace_back(context, alarm.due).async_wait([alarm](auto) { alarm(); });
  });
  context.stop();
  return lateness;
}

Rows AllRows() {
  return {
      {"asio execute-1", [] { return Execute(1); }},
      {"asio execute-2", [] { return Execute(2); }},
      {"asio submit-1", [] { return Submit(1); }},
      {"asio submit-2", [] { return Submit(2); }},
      {"asio microsecond", Microsecond},
      {"asio timers", ScheduleAndCancel},
      {"asio lateness", TimerLateness},
  };
}

}  // namespace
}  // namespace spool::bench

int main(int argc, char** argv) { return spool::bench::Main(argc, argv, spool::bench::AllRows()); }
