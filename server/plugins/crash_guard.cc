#include "server/plugins/crash_guard.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <ctime>
#include <map>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "absl/strings/str_cat.h"
#include "server/plugins/signal_name.h"
#include "server/unique_fd.h"
#include "spdlog/spdlog.h"

namespace spool::server {
namespace {

constexpr uint64_t kFormat = 0x31'6c'6f'6f'70'73;  // "spool1"
constexpr size_t kSlots = 8192;
// A task that stays away for this long after the last death that caught it is forgotten.
constexpr int64_t kMemorySeconds = std::chrono::seconds(std::chrono::days(7)).count();
constexpr auto kTurnPoll = std::chrono::milliseconds(10);

TaskIdentity IdentityOf(const Invocation& task) {
  if (task.request_id.empty()) return {.id = task.task_id};
  const uint64_t seed = XXH3_64bits(task.pool.data(), task.pool.size());
  const uint64_t hash = XXH3_64bits_withSeed(task.request_id.data(), task.request_id.size(), seed);
  // The top bit keeps it apart from ids, and from 0.
  return {.id = task.task_id, .request = (hash + task.request_index) | (uint64_t{1} << 63)};
}

}  // namespace

// What is held against one task. It stays after the task has ended, because the next death may come
// before that outcome is stored.
struct CrashGuard::Record {
  bool suspect() const { return caught >= kDeathsToSuspect * kDeathsAsleep; }
  bool guilty() const { return fatal != 0 || alone >= kDeathsToConvict * kDeathsAsleep; }

  std::string Charge() const {
    if (fatal == NoteSlot::kExited) return "ended the daemon by calling exit()";
    if (fatal != 0) return "crashed the daemon with " + SignalName(fatal);
    return "was running each time that the daemon was killed, again and again, and at last as the "
           "only suspect; it may use too much memory";
  }

  TaskIdentity task;
  int64_t time = 0;  // Of the start after the last death that caught it. 0 if the record is free.
  int32_t fatal = 0;
  // Deaths, counted in those of a sleeper: all that caught it, and the last run of them alone.
  int32_t caught = 0;
  int32_t alone = 0;
  bool failed = false;  // By this process.
};

struct CrashGuard::File {
  uint64_t format;
  std::atomic<bool> stopped_in_order;
  std::array<NoteSlot, kSlots> slots;
  std::array<Record, kSlots> records;
};

absl::StatusOr<std::unique_ptr<CrashGuard>> CrashGuard::Open(const std::filesystem::path& path) {
  const auto failure = [&](int error) {
    return absl::ErrnoToStatus(error, "cannot keep notes of running tasks in " + path.string());
  };
  const UniqueFd fd(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!fd) return failure(errno);
  // Writing to a hole on a full disk would be a SIGBUS.
  if (const int error = posix_fallocate(fd.get(), 0, sizeof(File))) return failure(error);
  // Never unmapped, since threads give their slots back as late as the end of the process.
  void* memory = mmap(nullptr, sizeof(File), PROT_READ | PROT_WRITE, MAP_SHARED, fd.get(), 0);
  if (memory == MAP_FAILED) return failure(errno);
  File& file = *static_cast<File*>(memory);
  if (file.format != kFormat) {
    if (file.format != 0) std::memset(memory, 0, sizeof(File));
    file.format = kFormat;
  }

  std::unique_ptr<CrashGuard> guard(new CrashGuard(file));
  for (Record& record : file.records) {
    if (record.time == 0) continue;
    record.failed = false;
    if (std::time(nullptr) - record.time > kMemorySeconds) {
      record = {};
    } else {
      guard->Index(record);
    }
  }
  guard->JudgeLastDeath();
  KeepNotesIn(file.slots);
  return guard;
}

void CrashGuard::JudgeLastDeath() {
  struct Caught {
    TaskIdentity task;
    int32_t fatal = 0;
    bool awake = false;
  };
  std::map<uint64_t, Caught> running;  // A task that forks is in several slots.
  bool explained = file_.stopped_in_order.exchange(false);
  for (NoteSlot& slot : file_.slots) {
    if (!slot.taken) continue;
    if (slot.id != 0) {
      Caught& caught = running[slot.id];
      caught.task = {.id = slot.id, .request = slot.request};
      caught.awake |= !slot.asleep;
      if (slot.fatal != 0) caught.fatal = slot.fatal;
      explained |= slot.fatal != 0;
    }
    std::construct_at(&slot);
  }

  const auto caught_before = std::ranges::count_if(running, [&](const auto& entry) {
    return entry.second.awake && Find(entry.second.task) != nullptr;
  });
  for (const auto& [id, caught] : running) {
    if (explained && caught.fatal == 0) continue;
    Record& record = FindOrAdd(caught.task);
    const int32_t weight = caught.awake ? kDeathsAsleep : 1;
    const bool alone = record.suspect() && caught_before == (caught.awake ? 1 : 0);
    record.fatal = caught.fatal;
    record.alone = alone ? record.alone + weight : 0;
    record.caught += weight;
    if (record.guilty()) {
      spdlog::error("task {} {}; it will be failed", id, record.Charge());
    } else if (record.suspect()) {
      spdlog::warn("task {} was running at several deaths of the daemon; such tasks take turns",
                   id);
    }
  }
}

void CrashGuard::Index(Record& record) {
  records_[record.task.id] = &record;
  if (record.task.request != 0) records_[record.task.request] = &record;
}

CrashGuard::Record* CrashGuard::Find(const TaskIdentity& task) const {
  auto found = records_.find(task.id);
  if (found == records_.end()) found = records_.find(task.request);
  return found == records_.end() ? nullptr : found->second;
}

CrashGuard::Record& CrashGuard::FindOrAdd(const TaskIdentity& task) {
  Record* record = Find(task);
  if (record == nullptr) {
    record = &*std::ranges::min_element(file_.records, {}, &Record::time);  // Free, or the oldest.
    records_.erase(record->task.id);
    records_.erase(record->task.request);
    *record = {};
  }
  record->task = task;
  record->time = std::time(nullptr);
  Index(*record);
  return *record;
}

Verdict CrashGuard::Run(const TaskType& type, const Invocation& invocation,
                        std::string& output) noexcept {
  const TaskIdentity task = IdentityOf(invocation);
  if (!records_.empty()) [[unlikely]] {
    if (Record* record = Find(task)) return RunOnRecord(*record, task, type, invocation, output);
  }
  const TaskNote note(&task);
  return type.Run(invocation, output);
}

Verdict CrashGuard::RunOnRecord(Record& record, const TaskIdentity& task, const TaskType& type,
                                const Invocation& invocation, std::string& output) {
  std::unique_lock lock(mutex_);
  // The request id has been purged and used again, for what is a new task.
  if (record.failed) record = {.task = task, .time = record.time};
  if (record.guilty()) {
    record.failed = true;
    output = absl::StrCat("the task ", record.Charge(),
                          ". It was not run again: fix its plugin, or use a pool with "
                          "--isolation process");
    return Verdict::kPermanentError;
  }
  const bool suspect = record.suspect();
  lock.unlock();

  while (suspect && suspect_running_.exchange(true)) {
    if (!invocation.stop.SleepFor(kTurnPoll)) return Verdict::kStopped;
  }
  const TaskNote note(&task);
  const Verdict verdict = type.Run(invocation, output);
  if (suspect) suspect_running_ = false;
  lock.lock();
  record.alone = 0;
  return verdict;
}

void CrashGuard::NoteOrderlyStop() { file_.stopped_in_order = true; }

}  // namespace spool::server
