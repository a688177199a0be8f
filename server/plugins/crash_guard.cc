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
#include <string_view>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "absl/strings/str_cat.h"
#include "server/plugins/signal_name.h"
#include "server/unique_fd.h"
#include "spdlog/spdlog.h"

namespace spool::server {
namespace {

constexpr uint64_t kFormat = 0x32'6c'6f'6f'70'73;  // "spool2"
constexpr size_t kSlots = 8192;
// A task that stays away for this long after the last death that caught it is forgotten.
constexpr int64_t kMemorySeconds = std::chrono::seconds(std::chrono::days(7)).count();
constexpr auto kTurnPoll = std::chrono::milliseconds(10);
constexpr int kMostHoldDoublings = 8;

// "spool/schedule/NAME/" for a run of a schedule, whose request id goes on with the time.
std::string_view ScheduleOf(const Invocation& task) {
  if (!task.request_id.starts_with("spool/schedule/")) return {};
  return task.request_id.substr(0, task.request_id.rfind('/') + 1);
}

uint64_t Hash(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

TaskIdentity IdentityOf(const Invocation& task, uint64_t code) {
  if (task.request_id.empty()) return {.id = task.task_id, .code = code};
  const uint64_t pool = Hash(task.pool, 0);
  const std::string_view schedule = ScheduleOf(task);
  const uint64_t hash = schedule.empty() ? Hash(task.request_id, pool) + task.request_index
                                         : Hash(task.input, Hash(schedule, pool));
  // The top bit keeps it apart from ids, and from 0.
  return {.id = task.task_id, .request = hash | (uint64_t{1} << 63), .code = code};
}

// False if the task is to stop first.
template <typename Condition>
bool WaitWhile(const StopToken& stop, Condition condition) {
  while (condition()) {
    if (!stop.SleepFor(kTurnPoll)) return false;
  }
  return true;
}

}  // namespace

// What is held against one task. It stays after the task has ended, because the next death may come
// before that outcome is stored.
struct CrashGuard::Record {
  bool suspect() const { return caught >= kDeathsToSuspect * kDeathsAsleep; }
  bool guilty() const { return fatal != 0 || alone >= kDeathsToConvict * kDeathsAsleep; }

  void Acquit() {
    fatal = caught = alone = crowded = 0;
    failed = false;
  }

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
  int32_t crowded = 0;  // Deaths as a suspect with another task awake.
  bool failed = false;  // By this process.
};

struct CrashGuard::File {
  uint64_t format;
  std::atomic<bool> stopped_in_order;
  std::array<NoteSlot, kSlots> slots;
  std::array<Record, kSlots> records;
};

absl::StatusOr<std::unique_ptr<CrashGuard>> CrashGuard::Open(const std::filesystem::path& path,
                                                             Duration first_hold) {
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

  std::unique_ptr<CrashGuard> guard(new CrashGuard(file, first_hold));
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
      caught.task = {.id = slot.id, .request = slot.request, .code = slot.code};
      caught.awake |= !slot.asleep;
      if (slot.fatal != 0) caught.fatal = slot.fatal;
      explained |= slot.fatal != 0;
    }
    std::construct_at(&slot);
  }

  const auto awake =
      std::ranges::count_if(running, [](const auto& entry) { return entry.second.awake; });
  for (const auto& [id, caught] : running) {
    if (explained && caught.fatal == 0) continue;
    Record& record = FindOrAdd(caught.task);
    const int32_t weight = caught.awake ? kDeathsAsleep : 1;
    const bool alone = record.suspect() && awake == (caught.awake ? 1 : 0);
    if (record.suspect() && !alone) ++record.crowded;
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
  if (record->task.code != task.code) *record = {};
  record->task = task;
  record->time = std::time(nullptr);
  Index(*record);
  return *record;
}

Verdict CrashGuard::Run(const TaskType& type, uint64_t code, const Invocation& invocation,
                        std::string& output) noexcept {
  const TaskIdentity task = IdentityOf(invocation, code);
  if (!records_.empty()) [[unlikely]] {
    const auto held = [&] { return std::chrono::steady_clock::now() < held_until_.load(); };
    if (!WaitWhile(invocation.stop, held)) return Verdict::kStopped;
    Record* record = Find(task);
    if (record != nullptr && record->task.code == code)
      return RunOnRecord(*record, task, type, invocation, output);
  }
  const TaskNote note(&task);
  return type.Run(invocation, output);
}

Verdict CrashGuard::RunOnRecord(Record& record, const TaskIdentity& task, const TaskType& type,
                                const Invocation& invocation, std::string& output) {
  std::unique_lock lock(mutex_);
  // The request id has been purged and used again, for what is a new task.
  if (record.failed) record.Acquit();
  if (record.guilty()) {
    const bool scheduled = !ScheduleOf(invocation).empty();
    record.failed = !scheduled;
    output = absl::StrCat(
        scheduled ? "a run of this schedule " : "the task ", record.Charge(),
        scheduled ? ". Its runs fail until its plugin changes" : ". It was not run again",
        ": fix its plugin, or use a pool with --isolation process");
    return Verdict::kPermanentError;
  }
  const bool suspect = record.suspect();
  const int crowded = record.crowded;
  lock.unlock();

  if (suspect && !WaitWhile(invocation.stop, [&] { return suspect_running_.exchange(true); })) {
    return Verdict::kStopped;
  }
  Verdict verdict = Verdict::kStopped;
  if (crowded == 0 || ClearTheFloor(crowded - 1, invocation.stop)) {
    const TaskNote note(&task);
    verdict = type.Run(invocation, output);
    lock.lock();
    record.Acquit();
  }
  if (suspect) {
    held_until_ = TimePoint();
    suspect_running_ = false;
  }
  return verdict;
}

// Holds new tasks back while those that are awake end, and then while the caller runs, each for a
// limited time. False if the caller is to stop.
bool CrashGuard::ClearTheFloor(int doublings, const StopToken& stop) {
  const std::chrono::nanoseconds first = first_hold_;
  const auto hold = first * (1 << std::min(doublings, kMostHoldDoublings));
  spdlog::warn("holding tasks back for up to {} s, so that a suspect runs alone",
               2 * hold / std::chrono::seconds(1));
  const TimePoint start_by = Deadline(hold);
  held_until_ = start_by + hold;
  const auto awake = [](const NoteSlot& slot) { return slot.id != 0 && !slot.asleep; };
  const bool go_on = WaitWhile(stop, [&] {
    return std::chrono::steady_clock::now() < start_by && std::ranges::any_of(file_.slots, awake);
  });
  held_until_ = Deadline(hold);
  return go_on;
}

void CrashGuard::NoteOrderlyStop() { file_.stopped_in_order = true; }

}  // namespace spool::server
