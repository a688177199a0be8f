// A thread pool's threads: how many, what they are like, and the hooks around their tasks.

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>

#include <array>
#include <string>

#include "spool/thread_pool_executor.h"
#include "tests/core/testing.h"

namespace spool {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr size_t kImpossibleStack = size_t{1} << 60;

TEST(Options, ImpossibleOnesAreRefusedWithTheCause) {
  const std::vector<std::pair<ThreadPoolOptions, std::string>> cases = {
      {{.core_threads = 0, .max_threads = 0}, "max threads is 0"},
      {{.core_threads = 9, .max_threads = 3}, "(9) exceeds max threads (3)"},
      {{.queue_capacity = 0, .on_full = OnFull::kDiscardOldest}, "needs a queue"},
      {{.keep_alive = -1s}, "negative"},
      {{.keep_alive = 0s, .core_timeout = true}, "keep-alive of 0"},
      {{.grow_after = -1ns}, "negative"},
      {{.thread_factory = {.stack_size = 1}}, "stack size"},
      {{.thread_factory = {.cpus = {-1}}}, "no CPU -1"},
      {{.thread_factory = {.cpus = {100'000}}}, "no CPU 100000"},
      {{.clock = nullptr}, "clock"}};
  for (const auto& each : cases) {
    EXPECT_THAT([&] { ThreadPoolExecutor pool(each.first); },
                testing::ThrowsMessage<std::invalid_argument>(HasSubstr(each.second)));
  }
}

TEST(Update, IsAtomic) {
  ThreadPoolExecutor pool({.core_threads = 20, .max_threads = 30});
  pool.Update({.core_threads = 40, .max_threads = 50});
  EXPECT_EQ(pool.Prestart(), 40);
  pool.Update({.core_threads = 2, .max_threads = 4});
  EXPECT_TRUE(Settles(pool, 4, 0, 0));
  EXPECT_THROW(pool.Update({.core_threads = 9, .max_threads = 3}), std::invalid_argument);
  ManualClock other;
  EXPECT_THROW(pool.Update({.core_threads = 1, .clock = &other}), std::invalid_argument);
  EXPECT_EQ(pool.options().core_threads, 2);
  EXPECT_EQ(pool.options().max_threads, 4);
}

TEST(Update, ALowerCapacityKeepsWhatIsQueued) {
  Log<int> log;
  ThreadPoolExecutor pool({.core_threads = 1});
  pool.Pause();
  for (const int n : {1, 2, 3}) pool.Execute(log.Adding(n));
  pool.Update({.core_threads = 1, .queue_capacity = 0});
  EXPECT_THROW(pool.Execute([] {}), RejectedError);
  pool.Resume();
  EXPECT_THAT(log.Await(3), ElementsAre(1, 2, 3));
}

TEST(Prestart, StartsCoreThreadsOnly) {
  ThreadPoolExecutor pool({.core_threads = 3, .max_threads = 5});
  EXPECT_EQ(pool.Stats().threads, 0);
  EXPECT_EQ(pool.Prestart(0), 0);
  EXPECT_EQ(pool.Prestart(1), 1);
  EXPECT_EQ(pool.Prestart(), 2);
  EXPECT_EQ(pool.Prestart(), 0);
  EXPECT_TRUE(Settles(pool, 3, 0, 0));
  pool.Shutdown();
  EXPECT_EQ(pool.Prestart(), 0);
}

TEST(KeepAlive, RunsFromWhenTheThreadWentIdle) {
  ManualClock clock;
  ThreadPoolOptions options = {
      .core_threads = 2, .keep_alive = 10s, .core_timeout = true, .clock = &clock};
  ThreadPoolExecutor pool(options);
  for (int i = 0; i < 2; ++i) pool.Execute([] {});
  ASSERT_TRUE(Settles(pool, 2, 0, 0));
  // A trickle of tasks goes to the thread that parked last, and lets the other time out.
  for (int i = 0; i < 3; ++i) {
    clock.Advance(3s);
    pool.Execute([] {});
    pool.Update(options);
    ASSERT_TRUE(Settles(pool, 2, 0, 0));
  }
  clock.Advance(1s);
  ASSERT_TRUE(Settles(pool, 1, 0, 0));
  clock.Advance(9s);
  ASSERT_TRUE(Settles(pool, 0, 0, 0));
  EXPECT_EQ(pool.Submit([] { return 1; }).Get(), 1);
}

TEST(KeepAlive, OfZeroLeavesNoTaskBehind) {
  ThreadPoolExecutor pool({.core_threads = 0, .keep_alive = 0s});
  for (int i = 0; i < 500; ++i) ASSERT_EQ(pool.Submit([i] { return i; }).Get(kPatience), i);
  EXPECT_TRUE(Settles(pool, 0, 0, 0));
}

TEST(GrowAfter, AddsAThreadForEachOverdueTaskUpToTheMaximum) {
  ManualClock clock;
  Gate gate;
  ThreadPoolExecutor pool(
      {.core_threads = 1, .max_threads = 4, .grow_after = 10s, .clock = &clock});
  for (int i = 0; i < 3; ++i) pool.Execute(gate.Hold());
  clock.Advance(9s);
  for (int i = 0; i < 2; ++i) pool.Execute(gate.Hold(), Priority{-1});
  EXPECT_TRUE(Settles(pool, 1, 1, 4));
  clock.Advance(1s);
  EXPECT_TRUE(Settles(pool, 3, 3, 2));
  clock.Advance(1h);
  EXPECT_TRUE(Settles(pool, 4, 4, 1));
  gate.Open();
}

TEST(GrowAfter, AppliesToTasksThatWereQueuedBeforeIt) {
  Gate gate;
  ThreadPoolExecutor pool({.core_threads = 1, .max_threads = 2});
  for (int i = 0; i < 2; ++i) pool.Execute(gate.Hold());
  pool.Update({.core_threads = 1, .max_threads = 2, .grow_after = 1h});
  EXPECT_EQ(pool.Stats().threads, 1);
  pool.Update({.core_threads = 1, .max_threads = 2, .grow_after = 0s});
  EXPECT_TRUE(Settles(pool, 2, 2, 0));
  gate.Open();
}

TEST(ThreadFactory, SetsTheNameTheStackAndTheAffinity) {
  constexpr size_t kStack = 3 << 20;
  const int cpu = sched_getcpu();
  ThreadPoolExecutor pool(
      {.name = "a-name-that-is-too-long", .thread_factory = {.stack_size = kStack, .cpus = {cpu}}});
  pool.Execute([&] {
    std::array<char, 16> name{};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    EXPECT_STREQ(name.data(), "a-name-that-i-1");
    pthread_attr_t attributes;
    size_t stack = 0;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstacksize(&attributes, &stack);
    pthread_attr_destroy(&attributes);
    EXPECT_GE(stack, kStack);
    EXPECT_LT(stack, 4 * kStack + 1);  // glibc may reuse a somewhat larger one.
    EXPECT_EQ(sched_getcpu(), cpu);
    EXPECT_EQ(AvailableCpus(), 1);
  });
}

TEST(RefusedThread, IsAClearErrorAndThePoolRecovers) {
  ThreadPoolExecutor pool({.thread_factory = {.stack_size = kImpossibleStack}});
  EXPECT_THAT([&] { pool.Execute([] {}); }, IsRejected(Admission::kNoThread));
  EXPECT_EQ(pool.Stats().threads, 0);
  pool.Update({});
  EXPECT_EQ(pool.Submit([] { return 1; }).Get(), 1);
}

TEST(RefusedThread, LeavesTheWorkToTheThreadsThatExist) {
  ThreadPoolExecutor pool({.core_threads = 1});
  pool.Prestart();
  pool.Update({.core_threads = 4,
               .queue_capacity = 1,
               .on_full = OnFull::kBlock,
               .thread_factory = {.stack_size = kImpossibleStack}});
  for (int i = 0; i < 20; ++i) pool.Execute([] {});
  EXPECT_TRUE(Eventually([&] { return pool.Stats().completed == 20; }));
  EXPECT_EQ(pool.Stats().largest_threads, 1);
}

TEST(Hooks, SurroundEachTaskAndEachThread) {
  Log<std::string> log;
  ThreadPoolExecutor pool(
      {.core_threads = 1,
       .thread_factory = {.on_start = log.Adding("start"), .on_exit = log.Adding("exit")},
       .hooks = {.before_execute = log.Adding("before"),
                 .after_execute =
                     [&](const std::exception_ptr& error) { log.Add(error ? "after!" : "after"); },
                 .on_uncaught = [&](const std::exception_ptr&) { log.Add("uncaught"); },
                 .on_terminated = log.Adding("terminated")}});
  pool.Execute([] { throw 1; });
  pool.Submit([] { throw 1; });
  pool.Shutdown();
  ASSERT_TRUE(pool.AwaitTermination(kPatience));
  EXPECT_THAT(log.entries(), ElementsAre("start", "before", "after!", "uncaught", "before", "after",
                                         "exit", "terminated"));
}

TEST(Hooks, UncaughtExceptionsGoToStderrAndTheWorkerGoesOn) {
  testing::internal::CaptureStderr();
  {
    ThreadPoolExecutor pool(
        {.core_threads = 1, .name = "io", .hooks = {.before_execute = [] { throw 1; }}});
    pool.Execute([] { throw std::runtime_error("two\nlines"); });
    EXPECT_EQ(pool.Submit([] { return 1; }).Get(), 1);
  }
  const std::string output = testing::internal::GetCapturedStderr();
  EXPECT_THAT(output, HasSubstr("uncaught exception in a task of pool io: two lines\n"));
  EXPECT_THAT(output, HasSubstr("uncaught exception in before_execute"));
}

TEST(Timing, KeepsWaitAndRunTimesApartAndIsOptIn) {
  ManualClock clock;
  ThreadPoolExecutor pool({.core_threads = 1, .clock = &clock});
  pool.Submit([&] { clock.Advance(1s); }).Get();
  pool.Update({.core_threads = 1, .timing = true, .clock = &clock});
  pool.Pause();
  for (int i = 0; i < 2; ++i) pool.Execute([&] { clock.Advance(2s); });
  clock.Advance(5s);
  pool.Resume();
  pool.Shutdown();
  ASSERT_TRUE(pool.AwaitTermination(kPatience));
  const PoolStats stats = pool.Stats();
  EXPECT_EQ(stats.completed, 3);
  EXPECT_EQ(stats.timed, 2);
  EXPECT_EQ(stats.run_time, 4s);
  EXPECT_EQ(stats.wait_time, 5s + 7s);
}

TEST(IdleWorkers, SleepWithoutPolling) {
  const auto switches = [] {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
  };
  ThreadPoolExecutor pool({.core_threads = 1});
  const long before = pool.Submit(switches).Get();
  std::this_thread::sleep_for(100ms);
  EXPECT_LT(pool.Submit(switches).Get() - before, 10);
}

}  // namespace
}  // namespace spool
