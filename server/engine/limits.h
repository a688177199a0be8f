// What the daemon refuses outright, however idle it is.

#ifndef SPOOL_SERVER_ENGINE_LIMITS_H_
#define SPOOL_SERVER_ENGINE_LIMITS_H_

#include <chrono>
#include <cstddef>

namespace spool::server {

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;

inline constexpr size_t kMaxInputBytes = 64 * kMiB;
inline constexpr size_t kMaxOutputBytes = 64 * kMiB;
inline constexpr size_t kMaxScheduleInputBytes = kMiB;
inline constexpr size_t kMaxErrorBytes = 4 * kKiB;  // A longer message is cut, not refused.
inline constexpr size_t kMaxBatchTasks = 65'536;
inline constexpr size_t kMaxNameBytes = 64;
inline constexpr size_t kMaxRequestIdBytes = 256;
inline constexpr size_t kMaxKeyBytes = 256;
inline constexpr size_t kMaxDependencies = 100'000;
inline constexpr size_t kMaxRetries = 100;
inline constexpr size_t kMaxPools = 10'000;
inline constexpr size_t kMaxSchedules = 10'000;
inline constexpr size_t kMaxPoolThreads = 4'096;

// Far enough from the clocks' limits that no sum of a time and a duration overflows.
inline constexpr std::chrono::years kMaxDuration{100};

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_LIMITS_H_
