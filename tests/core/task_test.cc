#include "spool/task.h"

#include <array>
#include <memory>

#include "tests/core/testing.h"

namespace spool {
namespace {

using testing::ElementsAre;

// Inline and copied as bytes, inline with a move constructor, too large, and too aligned.
template <typename Payload>
class TaskStorage : public testing::Test {};
struct alignas(128) Aligned {};
using Payloads = testing::Types<int, std::string, std::array<char, 200>, Aligned>;
TYPED_TEST_SUITE(TaskStorage, Payloads);

template <typename Payload>
struct Probe {
  void operator()() const {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(&payload) % alignof(Payload), 0);
    ++*runs;
  }
  void Drop(DropReason reason) const { drops->Add(reason); }

  int* runs;
  Log<DropReason>* drops;
  Payload payload{};
};

TYPED_TEST(TaskStorage, RunsOnceAfterMoves) {
  int runs = 0;
  Log<DropReason> drops;
  Task first = Probe<TypeParam>{&runs, &drops};
  Task second = std::move(first);
  first = std::move(second);
  first.Run();
  EXPECT_FALSE(first);
  first.Drop(DropReason::kCancelled);
  EXPECT_EQ(runs, 1);
  EXPECT_THAT(drops.entries(), ElementsAre());
}

TYPED_TEST(TaskStorage, IsToldOfADropButNotOfItsDestruction) {
  int runs = 0;
  Log<DropReason> drops;
  Task(Probe<TypeParam>{&runs, &drops}).Drop(DropReason::kDiscarded);
  {
    const Task destroyed = Probe<TypeParam>{&runs, &drops};
  }
  EXPECT_EQ(runs, 0);
  EXPECT_THAT(drops.entries(), ElementsAre(DropReason::kDiscarded));
}

TEST(Task, ReleasesItsCapturesWhenItThrows) {
  const auto capture = std::make_shared<int>();
  Task task = [capture, only = std::make_unique<int>()] { throw std::runtime_error("no"); };
  EXPECT_THROW(task.Run(), std::runtime_error);
  EXPECT_EQ(capture.use_count(), 1);
}

TEST(StopToken, TheFirstReasonWinsAndEndsASleep) {
  StopSource source;
  EXPECT_TRUE(source.Token().SleepFor(0s));
  EXPECT_TRUE(source.Token().SleepFor(1ms));
  const std::jthread sleeper(
      [&] { EXPECT_FALSE(source.Token().SleepFor(std::chrono::hours::max())); });
  source.RequestStop(StopReason::kTimedOut);
  source.RequestStop(StopReason::kCancelled);
  EXPECT_EQ(source.Token().Reason(), StopReason::kTimedOut);
}

TEST(StopToken, OutsideATaskNeverStops) {
  EXPECT_FALSE(this_task::Token().StopRequested());
  EXPECT_TRUE(this_task::Token().SleepFor(1ms));
}

TEST(Duration, Saturates) {
  EXPECT_EQ(Duration(std::chrono::hours::max()), kForever);
  EXPECT_EQ(Duration(std::chrono::seconds::min()), Duration::min());
  EXPECT_EQ(Duration(std::chrono::duration<double>(1.5)), 1500ms);
  EXPECT_EQ(Deadline(kForever), TimePoint::max());
  EXPECT_EQ(After(TimePoint(1s), Duration::min()), TimePoint(1s));
}

}  // namespace
}  // namespace spool
