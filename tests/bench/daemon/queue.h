// The work that every contender does: echo 64-byte tasks, and check each result.

#ifndef SPOOL_TESTS_BENCH_DAEMON_QUEUE_H_
#define SPOOL_TESTS_BENCH_DAEMON_QUEUE_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace spool::bench {

// The most tasks that a contender has outstanding.
inline constexpr size_t kWindow = 32768;

// Gives each task's input in turn, and expects the results in the same order.
class Payloads {
 public:
  std::string_view Next() { return Stamp(input_, sent_++); }

  void Check(std::string_view result) {
    if (result != Stamp(expected_, checked_++)) throw std::runtime_error("a result is wrong");
  }

  uint64_t sent() const { return sent_; }
  uint64_t checked() const { return checked_; }

 private:
  static std::string_view Stamp(std::string& payload, uint64_t number) {
    std::memcpy(payload.data(), &number, sizeof number);
    return payload;
  }

  std::string input_ = std::string(64, 'x');
  std::string expected_ = input_;
  uint64_t sent_ = 0;
  uint64_t checked_ = 0;
};

class Queue {
 public:
  virtual ~Queue() = default;

  // Keeps the window full until at least `count` more results have come.
  virtual void Stream(uint64_t count) = 0;
  // Waits for what `Stream` left outstanding.
  virtual void Drain() = 0;
  // One task, from submission to result.
  virtual void RoundTrip() = 0;
  // Leaves `count` tasks queued, with nothing to run them.
  virtual void Fill(uint64_t count) = 0;

  Payloads payloads;
};

std::unique_ptr<Queue> ConnectToSpool(const std::string& socket, bool synced);
// A safe worker moves each task to a list of its own until the result is stored. A lossy one pops
// tasks in bulk, and loses them if it dies.
std::unique_ptr<Queue> ConnectToRedis(const std::string& socket, bool safe);

}  // namespace spool::bench

#endif  // SPOOL_TESTS_BENCH_DAEMON_QUEUE_H_
