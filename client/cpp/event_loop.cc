#include "client/cpp/event_loop.h"

#include <grpc/support/time.h>
#include <grpcpp/completion_queue.h>
#include <pthread.h>

#include <algorithm>

namespace spool::client::internal {
namespace {

constexpr std::chrono::milliseconds kUnattended{1};
constexpr Deadline kAtOnce = Deadline::min();

}  // namespace

Deadline DeadlineAfter(std::chrono::nanoseconds timeout) {
  const Deadline now = std::chrono::steady_clock::now();
  return now + std::clamp(timeout, std::chrono::nanoseconds::zero(), kNever - now);
}

gpr_timespec ToTimespec(Deadline deadline) {
  if (deadline == kNever) return gpr_inf_future(GPR_CLOCK_MONOTONIC);
  if (deadline == kAtOnce) return gpr_inf_past(GPR_CLOCK_MONOTONIC);
  const std::chrono::nanoseconds left = deadline - std::chrono::steady_clock::now();
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                      gpr_time_from_nanos(left.count(), GPR_TIMESPAN));
}

EventLoop::EventLoop()
    : queue_(std::make_unique<grpc::CompletionQueue>()), stand_in_([this] { StandIn(); }) {}

EventLoop::~EventLoop() { Stop(); }

bool EventLoop::RunUntil(Lock& lock, const std::function<bool()>& done, Deadline deadline) {
  while (!done()) {
    ++visits_;
    const bool in_time = driven_
                             ? event_handled_.wait_until(lock, deadline) != std::cv_status::timeout
                             : Drive(lock, deadline);
    if (!in_time) return done();
  }
  return true;
}

void EventLoop::Poll(Lock& lock) {
  ++visits_;
  while (!driven_ && Drive(lock, kAtOnce)) {
  }
}

void EventLoop::Spin(Lock& lock, const std::function<bool()>& done, Deadline deadline) {
  while (!done() && !driven_ && std::chrono::steady_clock::now() < deadline) {
    ++visits_;
    if (Drive(lock, kAtOnce)) continue;
    // The daemon may need this very core.
    lock.unlock();
    std::this_thread::yield();
    lock.lock();
  }
}

void EventLoop::Stop() {
  if (!stand_in_.joinable()) return;
  Lock lock(mutex_);
  stopping_ = true;
  queue_->Shutdown();
  lock.unlock();
  stand_in_wanted_.notify_one();
  stand_in_.join();
  lock.lock();
  RunUntil(lock, [] { return false; });
}

bool EventLoop::Drive(Lock& lock, Deadline deadline) {
  driven_ = true;
  lock.unlock();
  void* tag = nullptr;
  bool ok = false;
  const bool got_event =
      queue_->AsyncNext(&tag, &ok, ToTimespec(deadline)) == grpc::CompletionQueue::GOT_EVENT;
  lock.lock();
  driven_ = false;
  if (got_event) (*std::unique_ptr<Handler>(static_cast<Handler*>(tag)))(ok);
  event_handled_.notify_all();
  if (stand_in_parked_) stand_in_wanted_.notify_one();
  return got_event;
}

void EventLoop::StandIn() {
  pthread_setname_np(pthread_self(), "spool-client");
  Lock lock(mutex_);
  while (!stopping_) {
    const uint64_t seen = visits_;
    stand_in_wanted_.wait_for(lock, kUnattended);
    while (visits_ == seen && !stopping_) {
      if (driven_) {
        // A caller is in a long wait, and looks after everything until it ends.
        stand_in_parked_ = true;
        stand_in_wanted_.wait(lock);
        stand_in_parked_ = false;
        break;
      }
      Drive(lock, kNever);
    }
  }
}

}  // namespace spool::client::internal
