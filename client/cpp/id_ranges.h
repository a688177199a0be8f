#ifndef SPOOL_CLIENT_CPP_ID_RANGES_H_
#define SPOOL_CLIENT_CPP_ID_RANGES_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "spool/v1/task.pb.h"

namespace spool::client::internal {

// Keeps the ranges of one message well under its 4 MiB, beside a full batch.
inline constexpr size_t kMaxRangesInMessage = 16384;

using IdRanges = std::vector<v1::IdRange>;

inline void AppendId(IdRanges& ranges, uint64_t id) {
  if (ranges.empty() || ranges.back().first() + ranges.back().count() != id) {
    ranges.emplace_back().set_first(id);
  }
  ranges.back().set_count(ranges.back().count() + 1);
}

}  // namespace spool::client::internal

#endif  // SPOOL_CLIENT_CPP_ID_RANGES_H_
