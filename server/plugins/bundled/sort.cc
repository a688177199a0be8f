// The sort task: lines in byte order, like `LC_ALL=C sort`.
//
// It is a multikey quicksort. Each line carries its next few bytes as an integer, so partitioning
// compares integers that lie side by side, and reads the text again only for lines that tie.

#include <endian.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "spool/plugin.h"

namespace {

constexpr size_t kKeyBytes = 7;
// Up to this many lines are sorted by comparison.
constexpr size_t kFewLines = 16;
// Fewer lines than this are not worth a fork.
constexpr size_t kForkLines = 4096;
// After this many nested partitions the rest is sorted by comparison, which bounds the stack and
// the time whatever the input.
constexpr int kMaxNesting = 96;
// How many lines ahead a pass asks for the text that it will read.
constexpr size_t kPrefetchLines = 16;

struct Line {
  // The next kKeyBytes of the line, padded with zeros, above a byte that counts how many the line
  // really has: kKeyBytes + 1 if it goes on. Keys order as their lines do.
  uint64_t key;
  uint32_t offset;
  uint32_t size;  // Without the newline.
};

// Moves the lines that satisfy `goes_first` to the front, and counts them. It has no branch to
// mispredict, which makes it several times faster than std::partition.
template <typename Predicate>
size_t Partition(std::span<Line> lines, Predicate goes_first) {
  size_t count = 0;
  for (Line& line : lines) {
    const bool first = goes_first(line.key);
    std::swap(line, lines[count]);
    count += first;
  }
  return count;
}

class LineSorter {
 public:
  LineSorter(spool::TaskContext& task, std::string_view text) : task_(task), text_(text) {}

  std::vector<Line> SortedLines() const {
    std::vector<Line> lines;
    lines.reserve(std::count(text_.begin(), text_.end(), '\n') + 1);
    for (size_t begin = 0; begin < text_.size();) {
      const size_t end = std::min(text_.find('\n', begin), text_.size());
      Line line = {.offset = static_cast<uint32_t>(begin),
                   .size = static_cast<uint32_t>(end - begin)};
      line.key = Key(line, 0);
      lines.push_back(line);
      begin = end + 1;
    }
    Sort(lines, 0, 0);
    return lines;
  }

  // Copies the lines to `out`, each with a newline.
  void Write(std::span<const Line> lines, std::span<char> out) const {
    // Where each block of kForkLines starts in `out`.
    std::vector<size_t> starts;
    size_t size = 0;
    for (size_t i = 0; i < lines.size(); ++i) {
      if (i % kForkLines == 0) starts.push_back(size);
      size += lines[i].size + 1;
    }
    task_.ParallelFor(0, starts.size(), [&](size_t first_block, size_t end_block) {
      char* next = &out[starts[first_block]];
      const size_t end = std::min(end_block * kForkLines, lines.size());
      for (size_t i = first_block * kForkLines; i < end; ++i) {
        Prefetch(lines, i, 0);
        next = std::copy_n(&text_[lines[i].offset], lines[i].size, next);
        *next++ = '\n';
      }
    });
  }

 private:
  // The lines agree in their first `depth` bytes, and their keys hold the bytes that follow.
  void Sort(std::span<Line> lines, size_t depth, int nesting) const {
    if (lines.size() <= kFewLines || nesting == kMaxNesting) return SortByComparison(lines, depth);

    const uint64_t pivot = Pivot(lines);
    const auto less = lines.first(Partition(lines, [=](uint64_t key) { return key < pivot; }));
    const auto rest = lines.subspan(less.size());
    const auto tied = rest.first(Partition(rest, [=](uint64_t key) { return key == pivot; }));
    const auto greater = rest.subspan(tied.size());

    const auto sort_less = [&] { Sort(less, depth, nesting + 1); };
    const auto sort_greater = [&] { Sort(greater, depth, nesting + 1); };
    const auto sort_tied = [&] {
      if (tied.size() == 1 || !GoesOn(pivot)) return;
      for (size_t i = 0; i < tied.size(); ++i) {
        Prefetch(tied, i, depth + kKeyBytes);
        tied[i].key = Key(tied[i], depth + kKeyBytes);
      }
      Sort(tied, depth + kKeyBytes, nesting + 1);
    };
    if (lines.size() < kForkLines) {
      sort_less();
      sort_tied();
      sort_greater();
    } else {
      task_.Join(sort_less, [&] { task_.Join(sort_tied, sort_greater); });
    }
  }

  void SortByComparison(std::span<Line> lines, size_t depth) const {
    const bool may_take_long = lines.size() > kFewLines;
    std::sort(lines.begin(), lines.end(), [&](const Line& a, const Line& b) {
      if (may_take_long) task_.ThrowIfStopRequested();
      if (a.key != b.key) return a.key < b.key;
      return GoesOn(a.key) && Tail(a, depth + kKeyBytes) < Tail(b, depth + kKeyBytes);
    });
  }

  static uint64_t Pivot(std::span<const Line> lines) {
    const size_t quarter = lines.size() / 4;
    const auto [low, high] = std::minmax(lines[quarter].key, lines[3 * quarter].key);
    return std::clamp(lines[2 * quarter].key, low, high);
  }

  static bool GoesOn(uint64_t key) { return (key & 0xff) > kKeyBytes; }

  uint64_t Key(const Line& line, size_t depth) const {
    const std::string_view tail = Tail(line, depth);
    uint64_t bytes = 0;
    if (tail.size() > kKeyBytes) {
      std::memcpy(&bytes, tail.data(), sizeof(bytes));
      return (be64toh(bytes) & ~uint64_t{0xff}) | (kKeyBytes + 1);
    }
    std::memcpy(&bytes, tail.data(), tail.size());
    return be64toh(bytes) | tail.size();
  }

  std::string_view Tail(const Line& line, size_t depth) const {
    return {text_.data() + line.offset + depth, line.size - depth};
  }

  void Prefetch(std::span<const Line> lines, size_t index, size_t depth) const {
    const Line& ahead = lines[std::min(index + kPrefetchLines, lines.size() - 1)];
    __builtin_prefetch(text_.data() + ahead.offset + depth);
  }

  spool::TaskContext& task_;
  std::string_view text_;
};

void SortLines(spool::TaskContext& task, std::string_view input) {
  if (input.empty()) return;
  if (input.size() >= std::numeric_limits<uint32_t>::max()) {
    throw spool::PermanentError("sort takes less than 4 GiB; split the input");
  }
  const LineSorter sorter(task, input);
  // Faulting in a large result's pages takes long enough to do beside the sort.
  const auto [out, lines] =
      task.Join([&] { return task.ResizeResult(input.size() + (input.ends_with('\n') ? 0 : 1)); },
                [&] { return sorter.SortedLines(); });
  sorter.Write(lines, out);
}

}  // namespace

SPOOL_PLUGIN("spool-sort", SPOOL_BUNDLED_VERSION, plugin) {
  plugin.Add("sort", "Sorts lines in byte order, like LC_ALL=C sort. Forks and joins.", SortLines);
}
