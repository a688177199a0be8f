#ifndef SPOOL_SERVER_PLUGINS_PROCESS_MEMORY_WATCH_H_
#define SPOOL_SERVER_PLUGINS_PROCESS_MEMORY_WATCH_H_

#include <sys/types.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <vector>

#include "server/plugins/process/process_table.h"
#include "spool/duration.h"

namespace spool::server {

// Samples the resident memory of one worker, and of what it starts, during its tasks.
//
// An rlimit would count address space that is never touched, and its breach shows only as a null
// pointer somewhere in the plugin. A cgroup needs rights that a container seldom has.
class MemoryWatch {
 public:
  static constexpr std::chrono::milliseconds kInterval{5};

  void BeginTask() {
    start_ = std::chrono::steady_clock::now();
    next_sample_ = start_ + kInterval;
    next_census_ = start_ + kFirstCensus;
  }

  // Whether any one process is over the limit. It looks at most once in kInterval.
  bool Breached(pid_t supervisor, size_t limit) {
    const TimePoint now = std::chrono::steady_clock::now();
    if (now < next_sample_) return false;
    next_sample_ = now + kInterval;
    const auto any_over = [&] {
      return std::ranges::any_of(processes_, [&](const ProcessEntry& process) {
        return ResidentBytes(process.pid) > limit;
      });
    };
    // A number from the last census may be some stranger's by now, so a breach is checked again.
    if (!processes_.empty() && now < next_census_ && !any_over()) return false;
    processes_ = Descendants(supervisor);
    next_census_ = now + std::clamp<Duration>(now - start_, kFirstCensus, kLongestCensusInterval);
    return any_over();
  }

 private:
  // Finding the processes costs far more than measuring them. So a short task makes do with those
  // that are known, and a long one looks for others more and more seldom.
  static constexpr std::chrono::milliseconds kFirstCensus{50};
  static constexpr std::chrono::milliseconds kLongestCensusInterval{500};

  TimePoint start_;
  TimePoint next_sample_;
  TimePoint next_census_;
  std::vector<ProcessEntry> processes_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PROCESS_MEMORY_WATCH_H_
