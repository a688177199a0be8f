#include "server/engine/context.h"

#include <string>
#include <utility>

#include "server/engine/refusal.h"

namespace spool::server {

namespace {

constexpr size_t kBackgroundThreads = 4;
constexpr size_t kCallerThreads = 64;
constexpr std::chrono::milliseconds kClockStep{1};

}  // namespace

Context::Context(const EngineOptions& options)
    : options_(options),
      // What these two queue stands for held calls and timers, which have bounds of their own.
      background_(
          {.core_threads = kBackgroundThreads, .queue_capacity = kUnbounded, .name = "engine"}),
      disk_(options.disk),
      memory_(options.memory),
      ids_(disk_, background_),
      callers_({.core_threads = kCallerThreads,
                .queue_capacity = kUnbounded,
                .core_timeout = true,
                .name = "caller"}),
      timers_(options.clock) {}

absl::StatusOr<const TaskType*> Context::FindType(std::string_view name) const {
  if (const TaskType* type = options_.catalog.Find(name)) return type;
  return Refuse(Reason::kUnknownType, "there is no task type " + Quoted(name) +
                                          "; the types are: " + Listed(options_.catalog.Names()));
}

absl::Status Context::CheckNotDraining() const {
  if (!draining_) return absl::OkStatus();
  return Refuse(Reason::kDraining, "the daemon is stopping: try again when it is back");
}

TimerId Context::At(WallTime time, Task callback) {
  // Two readings of two clocks never agree exactly, which would shuffle equal times. So the offset
  // between them stands until the time of day is seen to have been set.
  const WallTime now = Now();
  const auto seen = options_.clock.Now().time_since_epoch() - now.time_since_epoch();
  std::chrono::nanoseconds offset = clock_offset_;
  if (std::chrono::abs(seen - offset) > kClockStep) clock_offset_ = offset = seen;
  return timers_.Schedule(TimePoint(time.time_since_epoch() + offset), std::move(callback));
}

TimerId Context::After(Micros delay, Task callback) {
  return timers_.Schedule(options_.clock.Now() + delay, std::move(callback));
}

void Context::Stop() {
  ids_.Close();
  background_.ShutdownNow();
  // Stopping the recorders first also ends background work that waits for a commit.
  disk_.Stop();
  memory_.Stop();
  background_.AwaitTermination(kForever);
}

}  // namespace spool::server
