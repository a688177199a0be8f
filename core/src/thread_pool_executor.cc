#include "spool/thread_pool_executor.h"

#include <sched.h>
#include <unistd.h>

#include <stdexcept>
#include <string>

#include "core/src/pool_core.h"

namespace spool {

namespace {

void Require(bool condition, const std::string& message) {
  if (!condition) throw std::invalid_argument(message);
}

void ValidateFactory(const ThreadFactory& factory) {
  const size_t least = PTHREAD_STACK_MIN;
  Require(
      factory.stack_size == 0 || factory.stack_size >= least,
      "the stack size must be at least " + std::to_string(least) + " bytes, or 0 for the default");
  for (const int cpu : factory.cpus) {
    Require(cpu >= 0 && cpu < std::min<long>(sysconf(_SC_NPROCESSORS_CONF), CPU_SETSIZE),
            "this machine has no CPU " + std::to_string(cpu) + ": take it out of the affinity");
  }
}

}  // namespace

void ThreadPoolOptions::Validate() const {
  Require(max_threads > 0, "max threads is 0, so nothing could run: make it at least 1");
  Require(core_threads <= max_threads, "core threads (" + std::to_string(core_threads) +
                                           ") exceeds max threads (" + std::to_string(max_threads) +
                                           "): lower core or raise max");
  Require(keep_alive.count() >= 0, "the keep-alive is negative: make it 0 or more");
  Require(keep_alive.count() > 0 || !core_timeout,
          "core threads cannot time out with a keep-alive of 0: raise it, or turn the core "
          "time-out off");
  Require(!grow_after || grow_after->count() >= 0, "grow-after is negative: make it 0 or more");
  Require(queue_capacity > 0 || on_full != OnFull::kDiscardOldest,
          "discard-oldest needs a queue, and a capacity of 0 is a hand-off: raise the capacity or "
          "choose another policy");
  Require(clock != nullptr, "the clock is null: leave it unset for the real one");
  ValidateFactory(thread_factory);
}

ThreadPoolExecutor::ThreadPoolExecutor(const Options& options)
    : Pool(internal::PoolCore::Create(options)) {}

void ThreadPoolExecutor::Update(const Options& options) { core().Update(options); }

ThreadPoolExecutor::Options ThreadPoolExecutor::options() const { return core().options(); }

}  // namespace spool
