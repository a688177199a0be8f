#include "spool/fork_join_pool.h"

#include <algorithm>
#include <atomic>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "core/src/fork_join/crew.h"
#include "core/src/fork_join/fork_worker.h"
#include "core/src/pool_core.h"

namespace spool {

using internal::Crew;
using internal::ForkWorker;

namespace {

constinit std::atomic<const ForkJoinPool*> common_pool = nullptr;

ThreadPoolOptions CoreOptions(const ForkJoinOptions& options) {
  ThreadPoolOptions core = {.core_threads = options.parallelism,
                            .queue_capacity = options.queue_capacity,
                            .on_full = options.on_full,
                            .keep_alive = options.keep_alive,
                            .core_timeout = options.core_timeout,
                            .name = options.name,
                            .thread_factory = options.thread_factory,
                            .hooks = options.hooks,
                            .timing = options.timing,
                            .clock = options.clock};
  size_t& stack_size = core.thread_factory.stack_size;
  if (stack_size == 0) stack_size = ForkJoinOptions::kDefaultStackSize;
  return core;
}

std::shared_ptr<internal::PoolCore> MakeCore(const ForkJoinOptions& options) {
  options.Validate();
  return internal::PoolCore::Create(CoreOptions(options), std::make_unique<Crew>(options));
}

}  // namespace

void ForkJoinOptions::Validate() const {
  if (parallelism == 0 || parallelism > kMaxParallelism) {
    throw std::invalid_argument("parallelism is " + std::to_string(parallelism) +
                                ": make it from 1 to " + std::to_string(kMaxParallelism));
  }
  CoreOptions(*this).Validate();
}

ForkJoinPool::ForkJoinPool(const Options& options) : Pool(MakeCore(options)) {
  crew().Bind(*this, core());
}

// The tasks that are left may still use Current(), so they must end while this is whole.
ForkJoinPool::~ForkJoinPool() {
  core().Close();
  crew().Unbind();
}

Crew& ForkJoinPool::crew() const { return static_cast<Crew&>(*core().side_work()); }

ForkJoinPool* ForkJoinPool::Current() {
  const ForkWorker* const worker = ForkWorker::Current();
  return worker != nullptr ? worker->crew().pool() : nullptr;
}

ForkJoinPool& ForkJoinPool::Common() {
  // Never destroyed, so that the destructors of other statics can still fork.
  static ForkJoinPool& pool = *[] {
    auto* made = new ForkJoinPool({.on_full = OnFull::kCallerRuns, .name = "spool-common"});
    common_pool = made;
    return made;
  }();
  return pool;
}

void ForkJoinPool::Update(const Options& options) {
  options.Validate();
  Crew::Settings& settings = crew().settings();
  if (options.use_membarrier != settings.use_membarrier) {
    throw std::invalid_argument("use_membarrier cannot change: make a new pool for that");
  }
  core().Update(CoreOptions(options));
  settings.parallelism = options.parallelism;
  settings.max_spare_threads = options.max_spare_threads;
  settings.async = options.async;
  crew().PassOn();
}

ForkJoinOptions ForkJoinPool::options() const {
  ThreadPoolOptions shared = core().options();
  const Crew::Settings& settings = crew().settings();
  return {.parallelism = shared.core_threads,
          .async = settings.async,
          .queue_capacity = shared.queue_capacity,
          .on_full = shared.on_full,
          .keep_alive = shared.keep_alive,
          .core_timeout = shared.core_timeout,
          .max_spare_threads = settings.max_spare_threads,
          .use_membarrier = settings.use_membarrier,
          .name = std::move(shared.name),
          .thread_factory = std::move(shared.thread_factory),
          .hooks = std::move(shared.hooks),
          .timing = shared.timing,
          .clock = shared.clock};
}

// A worker goes idle only with an empty deque.
bool ForkJoinPool::IsQuiescent() const {
  const PoolStats stats = Stats();
  return stats.active == 0 && stats.queued == 0;
}

bool ForkJoinPool::AwaitQuiescence(Duration timeout) {
  if (Current() == this) return crew().HelpQuiesce(*ForkWorker::Current(), Deadline(timeout));
  if (timeout.count() <= 0) return IsQuiescent();
  return core().WhenQuiet()->WaitFor(timeout);
}

void ForkJoinPool::Shutdown() {
  if (this != common_pool) Pool::Shutdown();
}

std::vector<Task> ForkJoinPool::ShutdownNow() {
  if (this == common_pool) return {};
  std::vector<Task> unstarted = Pool::ShutdownNow();
  crew().StopAllSpawned();
  return unstarted;
}

ManagedBlock::ManagedBlock() {
  if (ForkWorker* const worker = ForkWorker::Current()) worker->BeginBlocking();
}

ManagedBlock::~ManagedBlock() {
  if (ForkWorker* const worker = ForkWorker::Current()) worker->EndBlocking();
}

size_t internal::CurrentParallelism() {
  if (ForkWorker* const worker = ForkWorker::Current())
    return worker->crew().settings().parallelism;
  return ForkJoinPool::Common().options().parallelism;
}

}  // namespace spool
