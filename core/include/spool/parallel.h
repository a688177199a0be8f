// Loops over a range of indices, split in halves by Join.
//
// `grain` is the most indices that one call gets. With 0, the parts start large and get smaller
// wherever workers run out of work. Once a call has thrown, or the task is asked to stop, the parts
// that wait are skipped, and the loop throws when those under way have ended. A negative end
// beside one that makes the indices unsigned throws std::invalid_argument.

#ifndef SPOOL_PARALLEL_H_
#define SPOOL_PARALLEL_H_

#include <algorithm>
#include <atomic>
#include <concepts>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <variant>

#include "spool/fork.h"

namespace spool {
namespace internal {

size_t CurrentParallelism();

template <typename Index, typename T, typename Map, typename Combine>
class Reduction {
 public:
  Reduction(Map& map, Combine& combine, size_t grain)
      : map_(map), combine_(combine), grain_(grain) {}

  T Run(Index begin, Index end) {
    const size_t grain = GrainFor(Count(begin, end), kPartsForEachWorker * CurrentParallelism());
    return Reduce(begin, end, grain).value();
  }

 private:
  // A part costs a few nanoseconds. A theft shows that a worker ran out, so it is cut finer.
  static constexpr size_t kPartsForEachWorker = 64;
  static constexpr size_t kPartsOfATheft = 16;

  size_t GrainFor(size_t count, size_t parts) const {
    return grain_ != 0 ? grain_ : (count - 1) / parts + 1;
  }

  // In unsigned arithmetic, where the widest signed range does not overflow.
  static size_t Count(Index begin, Index end) {
    return static_cast<size_t>(end) - static_cast<size_t>(begin);
  }

  // Empty if a call elsewhere has thrown, in which case that exception is on its way up.
  std::optional<T> Reduce(Index begin, Index end, size_t grain) {
    if (failed_.load(std::memory_order_relaxed)) return std::nullopt;
    const size_t count = Count(begin, end);
    if (count <= grain) return NoteFailure([&] { return map_(begin, end); });
    const auto middle = static_cast<Index>(begin + static_cast<Index>(count / 2));
    const auto first_half = [&] { return Reduce(begin, middle, grain); };
    const auto second_half = [&, forker = &fork_stack] {
      const bool stolen = forker != &fork_stack;
      return Reduce(middle, end,
                    stolen ? std::min(grain, GrainFor(count, 2 * kPartsOfATheft)) : grain);
    };
    auto halves = spool::Join(first_half, second_half);
    if (!halves.first || !halves.second) return std::nullopt;
    return NoteFailure(
        [&] { return combine_(std::move(*halves.first), std::move(*halves.second)); });
  }

  template <typename F>
  T NoteFailure(F function) {
    try {
      return function();
    } catch (...) {
      failed_.store(true, std::memory_order_relaxed);
      throw;
    }
  }

  Map& map_;
  Combine& combine_;
  const size_t grain_;
  std::atomic<bool> failed_ = false;
};

}  // namespace internal

// Calls `map(from, to)` on parts that cover [begin, end), and folds the results from left to right
// with `combine`, which must be associative and need not be commutative. Returns `if_empty` for an
// empty range. With a `grain` other than 0 the parts and the grouping are always the same, and so
// is a sum of floating-point numbers.
template <std::integral Begin, std::integral End, typename T, typename Map, typename Combine>
T ParallelReduce(Begin begin, End end, T if_empty, Map&& map, Combine&& combine, size_t grain = 0) {
  using Index = std::common_type_t<Begin, End>;
  using Reduction = internal::Reduction<Index, T, Map, Combine>;
  if (std::is_unsigned_v<Index> && (begin < Begin() || end < End())) {
    throw std::invalid_argument(
        "one end of the range is negative and the other is unsigned: give both a signed type");
  }
  const auto first = static_cast<Index>(begin);
  const auto last = static_cast<Index>(end);
  if (first >= last) return if_empty;
  return Reduction(map, combine, grain).Run(first, last);
}

// Calls `body(from, to)` on parts that cover [begin, end), or `body(index)` on each index.
template <std::integral Begin, std::integral End, typename Body>
void ParallelFor(Begin begin, End end, Body&& body, size_t grain = 0) {
  using Index = std::common_type_t<Begin, End>;
  const auto part = [&body](Index from, Index to) {
    if constexpr (std::invocable<Body&, Index, Index>) {
      body(from, to);
    } else {
      for (Index index = from; index != to; ++index) body(index);
    }
    return std::monostate();
  };
  const auto nothing = [](std::monostate, std::monostate) { return std::monostate(); };
  ParallelReduce(begin, end, std::monostate(), part, nothing, grain);
}

}  // namespace spool

#endif  // SPOOL_PARALLEL_H_
