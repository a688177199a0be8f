#ifndef SPOOL_CLIENT_CPP_EVENT_LOOP_H_
#define SPOOL_CLIENT_CPP_EVENT_LOOP_H_

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

struct gpr_timespec;  // NOLINT(readability-identifier-naming)
namespace grpc {
class CompletionQueue;
}

namespace spool::client::internal {

using Deadline = std::chrono::steady_clock::time_point;
inline constexpr Deadline kNever = Deadline::max();

Deadline DeadlineAfter(std::chrono::nanoseconds timeout);
gpr_timespec ToTimespec(Deadline deadline);

// Runs gRPC's completions on the thread that is waiting for them, since handing an answer from one
// thread to another costs about as much as the round trip to the daemon.
//
// One thread at a time drives the completion queue, and other waiters sleep until it has handled an
// event. When no caller has driven for a millisecond a stand-in thread takes over, so that batches
// leave and futures complete unattended. It steps back as soon as a caller turns up.
//
// One mutex guards the loop and everything that its handlers touch.
class EventLoop {
 public:
  using Lock = std::unique_lock<std::mutex>;
  using Handler = std::function<void(bool ok)>;

  EventLoop();
  ~EventLoop();

  Lock Acquire() { return Lock(mutex_); }
  grpc::CompletionQueue* queue() { return queue_.get(); }

  // The tag for one operation on `queue()`. The handler runs once, with the lock held.
  static void* Tag(Handler handler) { return new Handler(std::move(handler)); }

  // Handles events until `done`, which only a handler can make true. False if time ran out first.
  bool RunUntil(Lock& lock, const std::function<bool()>& done, Deadline deadline = kNever);
  // Handles the events that are ready, unless another thread is doing so.
  void Poll(Lock& lock);
  // Handles events without sleeping, until `done` or `deadline`, unless another thread is driving.
  void Spin(Lock& lock, const std::function<bool()>& done, Deadline deadline);

  // Ends the stand-in. No operation may start from now on. Call it without the lock.
  void Stop();

 private:
  // Waits for one event and handles it. False if none came.
  bool Drive(Lock& lock, Deadline deadline);
  void StandIn();

  const std::unique_ptr<grpc::CompletionQueue> queue_;
  std::mutex mutex_;
  std::condition_variable event_handled_;
  std::condition_variable stand_in_wanted_;
  bool driven_ = false;
  bool stand_in_parked_ = false;
  bool stopping_ = false;
  // Counts callers' attempts to drive, by which the stand-in knows that it is not needed.
  uint64_t visits_ = 0;
  std::thread stand_in_;
};

}  // namespace spool::client::internal

#endif  // SPOOL_CLIENT_CPP_EVENT_LOOP_H_
