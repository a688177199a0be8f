#include "server/plugins/process/worker_link.h"

#include <fcntl.h>

#include <chrono>
#include <memory>
#include <thread>

#include "server/plugins/process/helper_program.h"
#include "spdlog/details/null_mutex.h"
#include "spdlog/sinks/base_sink.h"
#include "spdlog/spdlog.h"

namespace spool::server {
namespace {

// A task may report from its innermost loop, as it can afford to on a thread of the daemon.
constexpr std::chrono::milliseconds kProgressInterval(20);

Channel Inherit(int fd) {
  fcntl(fd, F_SETFD, FD_CLOEXEC);
  return Channel(UniqueFd(fd));
}

class LinkSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit LinkSink(WorkerLink& link) : link_(link) {}

 private:
  void sink_it_(const spdlog::details::log_msg& entry) override {
    link_.Log({static_cast<uint64_t>(entry.level)}, {entry.payload.data(), entry.payload.size()});
  }
  void flush_() override {}

  WorkerLink& link_;
};

}  // namespace

WorkerLink& WorkerLink::Open() {
  static WorkerLink& link = *new WorkerLink;
  return link;
}

WorkerLink::WorkerLink() : tasks_(Inherit(kTaskChannelFd)) {
  spdlog::set_default_logger(
      std::make_shared<spdlog::logger>("worker", std::make_shared<LinkSink>(*this)));
  std::thread(&WorkerLink::ListenForStops, this, Inherit(kStopChannelFd)).detach();
  std::thread(&WorkerLink::PaceProgress, this).detach();
}

StopToken WorkerLink::BeginTask(uint64_t serial) {
  const std::lock_guard lock(stop_mutex_);
  serial_ = serial;
  stop_.Reset();
  ApplyStop();
  return stop_.Token();
}

void WorkerLink::EndTask(const TaskDoneMessage& done, std::string_view output) {
  const std::lock_guard lock(send_mutex_);
  SendProgress();
  tasks_.Send(ToFrame(done, output));
}

void WorkerLink::Log(const LogMessage& log, std::string_view text) {
  const std::lock_guard lock(send_mutex_);
  tasks_.Send(ToFrame(log, text));
}

void WorkerLink::ReportProgress(uint64_t done, uint64_t total, std::string_view message) {
  const std::lock_guard lock(send_mutex_);
  if (!progress_) progress_made_.notify_one();
  progress_ = ProgressMessage{done, total};
  progress_text_ = message;
}

void WorkerLink::ListenForStops(Channel stops) {
  while (const std::optional<Frame> frame = stops.Receive()) {
    const std::lock_guard lock(stop_mutex_);
    last_stop_ = frame->As<StopTaskMessage>().value_or(last_stop_);
    ApplyStop();
  }
}

void WorkerLink::ApplyStop() {
  if (last_stop_.serial == serial_) stop_.RequestStop(static_cast<StopReason>(last_stop_.reason));
}

void WorkerLink::PaceProgress() {
  while (true) {
    {
      std::unique_lock lock(send_mutex_);
      progress_made_.wait(lock, [&] { return progress_.has_value(); });
      SendProgress();
    }
    std::this_thread::sleep_for(kProgressInterval);
  }
}

void WorkerLink::SendProgress() {
  if (progress_) tasks_.Send(ToFrame(*progress_, progress_text_));
  progress_.reset();
}

}  // namespace spool::server
