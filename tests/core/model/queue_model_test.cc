// The pools' queue, and the locks and the parker that their workers sleep on.

#include <array>
#include <mutex>

#include "core/src/segmented_fifo.h"
#include "core/src/spin_lock.h"
#include "spool/internal/mutex.h"
#include "spool/internal/parker.h"
#include "tests/core/model/model_check.h"

namespace spool::model {
namespace {

using internal::Mutex;
using internal::Parker;
using internal::Plain;
using internal::SpinLock;

struct Item {
  explicit operator bool() const { return number != 0; }

  Plain<int> number;
};

// Two slots a segment, so that a few items link, reuse, unlink and free segments.
class QueueScenario : public Scenario {
 protected:
  static constexpr int kItems = 8;

  uint64_t Push(int number) {
    return fifo_.Push([number](Item& slot) { slot.number = number; });
  }

  // 0 if the queue is empty.
  int Pop() {
    Item* const front = fifo_.Front();
    if (front == nullptr) return 0;
    const int number = front->number;
    fifo_.Pop();
    return number;
  }

  internal::SegmentedFifo<Item, 2> fifo_;
};

// No locks, so the queue's own orderings are all there is.
struct ItemsArriveInOrder : QueueScenario {
  static constexpr int kThreads = 2;

  void RunThread(int index) override {
    for (int number = 1; number <= kItems; ++number) {
      if (index == 0) {
        while (!fifo_.SmallerThan(3)) Yield();
        Push(number);
        if (Choose(4) == 0) fifo_.Trim();
      } else {
        int popped = 0;
        while ((popped = Pop()) == 0) Yield();
        Require(popped == number);
      }
    }
  }
};

// The two locks as a pool uses them: a submitter, a canceller and two workers.
struct EachItemLeavesOnce : QueueScenario {
  static constexpr int kThreads = 4;

  ~EachItemLeavesOnce() override {
    while (const int number = Pop()) ++departures[number - 1];
    for (const int count : departures) Require(count == 1);
  }

  void RunThread(int index) override {
    for (int i = 0; i < (index < 2 ? kItems : 2); ++i) {
      if (index == 0) {
        const std::lock_guard lock(back);
        Push(i + 1);
      } else if (index == 1) {
        const std::lock_guard first(back);
        const std::lock_guard second(front);
        fifo_.Erase(1 + Choose(kItems), [this](Item& slot) {
          ++departures[slot.number - 1];
          slot.number = 0;
        });
      } else {
        const std::lock_guard lock(front);
        if (const int number = Pop()) ++departures[number - 1];
      }
    }
  }

  SpinLock back, front;
  std::array<int, kItems> departures{};
};

template <typename Lock>
struct Excludes : Scenario {
  static constexpr int kThreads = 3;

  ~Excludes() override { Require(count == 2 * kThreads); }

  void RunThread(int /*index*/) override {
    for (int i = 0; i < 2; ++i) {
      const std::lock_guard lock(mutex);
      count = count + 1;
    }
  }

  Lock mutex;
  Plain<int> count = 0;
};

// A lost wake-up shows as a deadlock.
struct ParkersPassABall : Scenario {
  static constexpr int kThreads = 2;

  void RunThread(int index) override {
    for (int turn = index; turn < 6; turn += 2) {
      if (turn > 0) {
        parkers[index].Spin();
        // A deadline that has passed gives up at once, and must not lose the permit.
        if (Choose(2) == 0 || !parkers[index].Park(Parker::TimePoint()))
          Require(parkers[index].Park());
      }
      Require(ball == turn);
      ball = turn + 1;
      parkers[1 - index].Unpark();
    }
  }

  std::array<Parker, 2> parkers;
  Plain<int> ball = 0;
};

TEST(QueueModel, ItemsArriveInOrder) { EXPECT_TRUE(Holds(Check::Of<ItemsArriveInOrder>())); }
TEST(QueueModel, EachItemLeavesOnce) { EXPECT_TRUE(Holds(Check::Of<EachItemLeavesOnce>())); }
TEST(QueueModel, NeedsEveryOrdering) {
  EXPECT_TRUE(FailsWhenWeakened({"segmented_fifo.h"}, {Check::Of<ItemsArriveInOrder>()}));
}

TEST(ParkingModel, MutexExcludes) { EXPECT_TRUE(Holds(Check::Of<Excludes<Mutex>>())); }
TEST(ParkingModel, SpinLockExcludes) { EXPECT_TRUE(Holds(Check::Of<Excludes<SpinLock>>())); }
TEST(ParkingModel, NoWakeUpIsLost) { EXPECT_TRUE(Holds(Check::Of<ParkersPassABall>())); }
TEST(ParkingModel, NeedsEveryOrdering) {
  EXPECT_TRUE(FailsWhenWeakened({"mutex.h", "spin_lock.h", "parker.h"},
                                {Check::Of<Excludes<Mutex>>(), Check::Of<Excludes<SpinLock>>(),
                                 Check::Of<ParkersPassABall>()}));
}

}  // namespace
}  // namespace spool::model
