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

// Samples the resident memory of a supervisor's descendants during one task.
//
// An rlimit would count address space that is never touched, and its breach shows only as a null
// pointer somewhere in the plugin. A cgroup needs rights that a container seldom has.
class MemoryWatch {
 public:
  static constexpr std::chrono::milliseconds kInterval{5};

  MemoryWatch(pid_t supervisor, size_t limit) : supervisor_(supervisor), limit_(limit) {}

  // Whether any one process is over the limit. It looks at most once in kInterval.
  bool Breached() {
    const TimePoint now = std::chrono::steady_clock::now();
    if (now < next_sample_) return false;
    next_sample_ = now + kInterval;
    if (now >= next_census_) {
      processes_ = Descendants(supervisor_);
      next_census_ = now + std::min<TimePoint::duration>(now - start_, kLongestCensusInterval);
    }
    return std::ranges::any_of(processes_, [&](const ProcessEntry& process) {
      return ResidentBytes(process.pid) > limit_;
    });
  }

 private:
  // Finding the processes costs far more than measuring them, so it gets rarer as a task goes on.
  static constexpr std::chrono::milliseconds kLongestCensusInterval{500};

  const pid_t supervisor_;
  const size_t limit_;
  const TimePoint start_ = std::chrono::steady_clock::now();
  TimePoint next_sample_ = start_ + kInterval;
  TimePoint next_census_ = start_;
  std::vector<ProcessEntry> processes_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PROCESS_MEMORY_WATCH_H_
