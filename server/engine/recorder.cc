#include "server/engine/recorder.h"

#include <pthread.h>

#include <chrono>
#include <future>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/engine/refusal.h"
#include "spdlog/spdlog.h"

namespace spool::server {

namespace {

constexpr std::chrono::milliseconds kRetryPause{250};
constexpr std::chrono::microseconds kLinger{300};

absl::Status Unavailable(const absl::Status& cause) {
  if (cause.ok()) return cause;
  return Refuse(Reason::kStorageUnavailable,
                absl::StrCat("the journal cannot be written: ", cause.message()));
}

}  // namespace

Recorder::Recorder(Store& store) : store_(store), thread_([this] { Loop(); }) {
  pthread_setname_np(thread_.native_handle(), store.durable() ? "journal" : "memory-journal");
}

void Recorder::Enqueue(std::shared_ptr<Source> source, bool urgent) {
  std::unique_lock lock(mutex_);
  if (source) sources_.push_back(std::move(source));
  source_urgent_ |= urgent && !sources_.empty();
  const bool wake = source_urgent_ || asleep_;
  lock.unlock();
  if (wake) wake_.notify_one();
}

absl::Status Recorder::Commit(Write write) {
  const auto result = std::make_shared<std::promise<absl::Status>>();
  {
    const std::lock_guard lock(mutex_);
    if (stopping_) return Refuse(Reason::kDraining, "the daemon is stopping");
    commands_.push_back({std::move(write), [result](const absl::Status& status) {
                           result->set_value(Unavailable(status));
                         }});
    command_awaited_ = true;
  }
  wake_.notify_one();
  return result->get_future().get();
}

absl::Status Recorder::CommitInSteps(const std::function<bool(StoreWriter&)>& step) {
  absl::Status status;
  for (bool more = true; more && status.ok();) {
    status = Commit([&](StoreWriter& writer) { more = step(writer); });
  }
  return status;
}

void Recorder::Post(Write write) {
  const std::lock_guard lock(mutex_);
  commands_.push_back({.write = std::move(write)});
}

absl::Status Recorder::Health() const {
  if (healthy_.load(std::memory_order_relaxed)) return absl::OkStatus();
  const std::lock_guard lock(mutex_);
  return Unavailable(health_);
}

void Recorder::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Recorder::Loop() {
  for (bool last = false; !last;) {
    const bool failing = !uncommitted_.empty();
    last = !AwaitWork(failing);
    // A purge may be what makes room, so it must not fail along with the changes that need it.
    if (failing) CommitCommandsAlone();
    CommitAll();
    store_.Tidy();
  }
}

// False if the next commit is to be the last.
bool Recorder::AwaitWork(bool failing) {
  std::unique_lock lock(mutex_);
  const auto urgent = [&] { return stopping_ || command_awaited_ || (source_urgent_ && !failing); };
  // While submissions keep coming, the time-out spares them a wake-up each.
  while (!wake_.wait_for(lock, failing ? kRetryPause : kLinger, urgent) && !failing &&
         sources_.empty()) {
    asleep_ = true;
    wake_.wait(lock, [&] { return urgent() || !sources_.empty(); });
    asleep_ = false;
  }
  return !stopping_;
}

void Recorder::CommitCommandsAlone() {
  const std::vector<Command> commands = TakeCommands();
  const absl::Status status = store_.Transact([&](StoreWriter& writer) {
    for (const Command& command : commands) command.write(writer);
  });
  for (const Command& command : commands) {
    if (command.done) command.done(status);
  }
}

void Recorder::CommitAll() {
  const std::vector<Command> commands = TakeCommands();
  const size_t retried = uncommitted_.size();
  TakeChanges();
  bool reached_changes = false;
  const auto write_changes = [&](StoreWriter& writer) {
    reached_changes = true;
    for (const auto& change : uncommitted_) change->Write(writer);
    // A short task finishes while its batch is being written. A second look saves it a sync.
    const size_t written = uncommitted_.size();
    TakeChanges();
    for (size_t i = written; i < uncommitted_.size(); ++i) uncommitted_[i]->Write(writer);
  };
  const absl::Status commands_status = store_.Transact([&](StoreWriter& writer) {
    for (const Command& command : commands) command.write(writer);
    write_changes(writer);
  });
  // A command that met a damaged row must not take other clients' tasks down with it.
  const absl::Status status = reached_changes ? commands_status : store_.Transact(write_changes);

  if (status.ok()) {
    // Whoever hears of this commit may submit at once, and must not find the store still failing.
    if (retried > 0) SetHealth(store_.CheckSpace());
    for (const auto& change : uncommitted_) change->Committed();
    uncommitted_.clear();
    SetHealth(store_.CheckSpace());
  } else if (!uncommitted_.empty()) {
    SetHealth(status);
    for (const auto& change : uncommitted_) change->Failed(status);
  }
  for (const Command& command : commands) {
    if (command.done) command.done(commands_status);
  }
}

std::vector<Recorder::Command> Recorder::TakeCommands() {
  const std::lock_guard lock(mutex_);
  command_awaited_ = false;
  return std::exchange(commands_, {});
}

void Recorder::TakeChanges() {
  std::vector<std::shared_ptr<Source>> sources;
  {
    const std::lock_guard lock(mutex_);
    sources.swap(sources_);
    source_urgent_ = false;
  }
  for (const auto& source : sources) uncommitted_.push_back(source->TakeChange());
}

void Recorder::SetHealth(absl::Status health) {
  const bool healthy = health.ok();
  if (healthy && healthy_.load(std::memory_order_relaxed)) return;
  if (healthy) {
    spdlog::info("the journal can be written again");
  } else if (healthy_.load(std::memory_order_relaxed)) {
    spdlog::error("refusing submissions: {}", std::string(Unavailable(health).message()));
  }
  const std::lock_guard lock(mutex_);
  health_ = std::move(health);
  healthy_.store(healthy, std::memory_order_relaxed);
}

}  // namespace spool::server
