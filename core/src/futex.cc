#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "spool/internal/atomic.h"

namespace spool::internal {

void FutexWait(const Atomic<uint32_t>& word, uint32_t expected,
               std::chrono::steady_clock::time_point deadline) {
  constexpr int64_t kNanosPerSecond = 1'000'000'000;
  const int64_t nanos = std::max<int64_t>(deadline.time_since_epoch().count(), 0);
  const timespec until = {.tv_sec = nanos / kNanosPerSecond, .tv_nsec = nanos % kNanosPerSecond};
  const bool timed = deadline != std::chrono::steady_clock::time_point::max();
  // The bitset form takes an absolute time on CLOCK_MONOTONIC, which is steady_clock's.
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected, timed ? &until : nullptr, nullptr,
          FUTEX_BITSET_MATCH_ANY);
}

void FutexWake(const Atomic<uint32_t>* word, int count) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count);
}

}  // namespace spool::internal
