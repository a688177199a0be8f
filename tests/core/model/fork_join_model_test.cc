// The deque, the helping join and the two ways of sleeping, as the pool's workers drive them.

#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <optional>
#include <utility>

#include "core/src/fork_join/thief.h"
#include "core/src/fork_join/work_deque.h"
#include "spool/internal/fork_stack.h"
#include "spool/internal/parker.h"
#include "tests/core/model/model_check.h"

namespace spool::model {
namespace {

using internal::Atomic;
using internal::Plain;
constexpr auto kRelaxed = std::memory_order_relaxed;

// A pool of workers, of which number 0 runs Root and the rest steal until it has returned.
template <int kWorkers>
class Pool : public Scenario, internal::WorkSignal {
 public:
  static constexpr int kThreads = kWorkers;

  explicit Pool(bool may_hide = true) : may_hide_(may_hide) {
    workers_[0].thief.emplace(static_cast<WorkSignal&>(*this), may_hide);
  }

  ~Pool() override { Require(!Raised()); }

  void RunThread(int index) final {
    Worker& self = workers_[index];
    if (index != 0) {
      self.thief.emplace(static_cast<WorkSignal&>(*this), may_hide_);
      const std::lock_guard lock(mutex_);
      self.thief->JoinRing(*workers_[0].thief);
    }
    self.thief->deque().Attach(self.stack, 0);
    if (index == 0) {
      Root();
      over_.store(true, kRelaxed);
      for (Worker& worker : workers_) worker.parker.Unpark();
    }
    while (!over_.load(kRelaxed)) {
      if (!self.thief->deque().settled()) self.thief->deque().Open();
      if (!self.thief->RunStolen()) Sleep(self);
    }
    self.thief->deque().Detach();
  }

 protected:
  // As spool::Fork, with data that goes in and comes out through no ordering of its own.
  class Fork : internal::ForkJob {
   public:
    Fork(Pool& pool, std::function<void()> function)
        : ForkJob(&Run), pool_(pool), function_(std::move(function)) {
      if (!pool.Self().stack.Push(*this)) pool.Self().thief->deque().Share();
    }

    void Join() {
      Worker& self = pool_.Self();
      if (self.stack.TryPop(*this)) {
        Run(*this);
      } else {
        self.thief->Await(*this, self.thief->deque());
      }
      Require(runs_ == 1);
    }

   private:
    static void Run(ForkJob& job) {
      auto& self = static_cast<Fork&>(job);
      self.function_();
      self.runs_ = self.runs_ + 1;
    }

    Pool& pool_;
    std::function<void()> function_;
    Plain<int> runs_ = 0;
  };

  virtual void Root() = 0;

  void ForkAndJoin(int depth) {
    if (depth == 0) return;
    Fork fork(*this, [=, this] { ForkAndJoin(depth - 1); });
    ForkAndJoin(depth - 1);
    fork.Join();
  }

  // Forks `function`, and cannot go on until another worker has started it.
  template <typename F>
  void HandOver(F function) {
    internal::Parker started;
    Fork fork(*this, [&] {
      started.Unpark();
      function();
    });
    started.Park();
    fork.Join();
  }

 private:
  struct Worker {
    internal::ForkStack stack;
    std::optional<internal::Thief> thief;
    internal::Parker parker;
    Atomic<bool> asleep = false;
  };

  Worker& Self() { return workers_[ThreadIndex()]; }

  // These two do what SideWork says that the pool does.
  void Sleep(Worker& self) {
    self.asleep.store(true, kRelaxed);
    internal::Fence();
    if (Raised()) {
      internal::CpuRelax();
    } else {
      self.parker.Park();
    }
    self.asleep.store(false, kRelaxed);
  }

  void WakeWorker() override {
    for (Worker& worker : workers_) {
      if (worker.asleep.load(kRelaxed) && worker.asleep.exchange(false, kRelaxed)) {
        return worker.parker.Unpark();
      }
    }
  }

  const bool may_hide_;
  std::array<Worker, kWorkers> workers_;
  internal::Mutex mutex_;
  Atomic<bool> over_ = false;
};

template <int kWorkers, bool kMayHide = true>
struct Tree : Pool<kWorkers> {
  Tree() : Pool<kWorkers>(kMayHide) {}
  void Root() override { this->ForkAndJoin(3); }
};

struct OldestJoinedFirst : Pool<2> {
  void Root() override {
    Fork first(*this, [] {});
    Fork second(*this, [] {});
    Fork third(*this, [] {});
    first.Join();
    third.Join();
    second.Join();
  }
};

// The second fork is hidden, and its owner never looks at its deque again.
struct BusyOwner : Pool<2> {
  void Root() override {
    ForkAndJoin(1);
    HandOver([] {});
  }
};

// Only the first owner, which is waiting in its join, can run the thief's fork.
struct JoinerHelps : Pool<2> {
  void Root() override {
    HandOver([this] {
      ForkAndJoin(1);
      HandOver([] {});
    });
  }
};

// Both forks must run at once, though only the first of them wakes a worker.
struct WakeIsPassedOn : Pool<3> {
  void Root() override {
    internal::Parker second_started;
    internal::Parker first_ended;
    Fork first(*this, [&] {
      second_started.Park();
      first_ended.Unpark();
    });
    Fork second(*this, [&] { second_started.Unpark(); });
    first_ended.Park();
    second.Join();
    first.Join();
  }
};

// The first thief is busy, so only the root's joiner can run the second thief's fork.
struct JoinerHelpsTheThiefsThief : Pool<3> {
  void Root() override {
    internal::Parker chain_formed;
    Fork first(*this, [&] {
      internal::Parker helped;
      Fork second(*this, [&] {
        chain_formed.Unpark();
        HandOver([&] { helped.Unpark(); });
      });
      helped.Park();
      second.Join();
    });
    chain_formed.Park();
    first.Join();
  }
};

TEST(DequeModel, EachForkRunsOnce) { EXPECT_TRUE(Holds(Check::Of<Tree<2>>())); }
TEST(DequeModel, ThievesStealFromThieves) { EXPECT_TRUE(Holds(Check::Of<Tree<3>>())); }
TEST(DequeModel, WorksWithoutHeavyFence) { EXPECT_TRUE(Holds(Check::Of<Tree<3, false>>(5'000))); }
TEST(DequeModel, JoinsInAnyOrder) { EXPECT_TRUE(Holds(Check::Of<OldestJoinedFirst>())); }
TEST(SleepModel, NoForkIsLeftBehindABusyOwner) { EXPECT_TRUE(Holds(Check::Of<BusyOwner>())); }
TEST(SleepModel, ASleepingJoinerWakesToHelp) { EXPECT_TRUE(Holds(Check::Of<JoinerHelps>())); }
TEST(SleepModel, AJoinerWatchesTheThiefsThief) {
  EXPECT_TRUE(Holds(Check::Of<JoinerHelpsTheThiefsThief>()));
}
TEST(SleepModel, AWokenWorkerWakesTheNext) { EXPECT_TRUE(Holds(Check::Of<WakeIsPassedOn>())); }

TEST(DequeModel, NeedsEveryOrdering) {
  EXPECT_TRUE(
      FailsWhenWeakened({"fork_stack.h", "work_deque.h", "work_deque.cc", "thief.cc"},
                        {Check::Of<BusyOwner>(), Check::Of<Tree<2>>(), Check::Of<Tree<3>>()}));
}

}  // namespace
}  // namespace spool::model
