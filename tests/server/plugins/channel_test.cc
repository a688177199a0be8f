#include "server/plugins/process/channel.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <random>
#include <string>
#include <thread>
#include <vector>

namespace spool::server {
namespace {

std::string Encode(const Frame& frame) { return EncodeHead(frame).append(frame.body); }

TEST(ParseFrame, AsksForMoreUntilAFrameIsWhole) {
  const std::string bytes = Encode(ToFrame(ProgressMessage{3, 7}, "text"));
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_GT(ParseFrame(bytes.substr(0, size)).value().size, size);
  }
  const Frame frame = ParseFrame(bytes).value().frame;
  EXPECT_EQ(frame.As<ProgressMessage>().value().total, 7);
  EXPECT_EQ(frame.body, "text");
  EXPECT_FALSE(frame.As<StopTaskMessage>());
}

TEST(ParseFrame, StaysInsideDamagedInputAndBoundsWhatItAsksFor) {
  std::mt19937 random(1);
  for (int i = 0; i < 100'000; ++i) {
    std::string text = Encode(ToFrame(TaskDoneMessage{}, "result"));
    for (int damage = 0; damage < 2; ++damage) {
      text[random() % text.size()] = static_cast<char>(random());
    }
    const std::vector<char> exact(text.data(), text.data() + random() % (text.size() + 1));
    const auto parsed = ParseFrame({exact.data(), exact.size()});
    if (!parsed) continue;
    ASSERT_LT(parsed->size, 65 << 20);
    if (parsed->size <= exact.size()) {
      ASSERT_EQ(Encode(parsed->frame), text.substr(0, parsed->size));
    }
  }
}

TEST(Channel, CarriesFramesOfAnySizeInOrder) {
  std::mt19937 random(2);
  std::vector<std::string> bodies(300);
  for (std::string& body : bodies) {
    body.assign(random() % (1U << random() % 22), static_cast<char>(random()));
  }
  Channel receiver;
  const std::jthread sending([&bodies, sender = Channel(receiver.Open())]() mutable {
    for (uint64_t i = 0; i < bodies.size(); ++i) sender.Send(ToFrame(LogMessage{i}, bodies[i]));
    sender = Channel();
  });
  size_t count = 0;
  for (; const std::optional<Frame> frame = receiver.Receive(); ++count) {
    EXPECT_EQ(frame->As<LogMessage>().value().level, count);
    EXPECT_TRUE(frame->body == bodies.at(count));
    if (count % 3 == 0) receiver.Trim();
  }
  EXPECT_EQ(count, bodies.size());
  EXPECT_EQ(receiver.state(), Channel::State::kClosed);
}

TEST(Channel, TellsWhetherThePeerHadReadEverything) {
  Channel channel;
  {
    const UniqueFd peer = channel.Open();
    ASSERT_TRUE(channel.Send(ToFrame(LogMessage{})));
  }
  EXPECT_FALSE(channel.Receive());
  EXPECT_EQ(channel.state(), Channel::State::kClosedUnread);
  EXPECT_FALSE(channel.Send(ToFrame(LogMessage{})));
}

}  // namespace
}  // namespace spool::server
