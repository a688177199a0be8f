// The wordcount task. A word is a run of bytes between ASCII white space.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "spool/plugin.h"

namespace {

// So much is counted, or sorted, without a fork.
constexpr size_t kLeafBytes = 256 << 10;
constexpr size_t kLeafRows = 4096;

using Counts = absl::flat_hash_map<absl::string_view, uint64_t>;
using Row = std::pair<absl::string_view, uint64_t>;

// The position of the first white space at or after `from`, or the end.
size_t WordEnd(std::string_view text, size_t from) {
  while (from < text.size() && !absl::ascii_isspace(text[from])) ++from;
  return from;
}

// Counts the words that start in [begin, end) of `text`, where no word lies across `begin`.
Counts Count(spool::TaskContext& task, std::string_view text, size_t begin, size_t end) {
  if (end - begin > kLeafBytes) {
    const size_t middle = begin + (end - begin) / 2;
    // A word that lies across the middle belongs to the first half.
    const size_t second = WordEnd(text.substr(0, end), middle - 1);
    auto [larger, smaller] = task.Join([&] { return Count(task, text, begin, middle); },
                                       [&] { return Count(task, text, second, end); });
    if (larger.size() < smaller.size()) larger.swap(smaller);
    for (const auto& [word, count] : smaller) larger[word] += count;
    return std::move(larger);
  }
  Counts counts;
  while (begin < end) {
    const size_t word_end = WordEnd(text, begin);
    if (word_end > begin) ++counts[absl::string_view(&text[begin], word_end - begin)];
    begin = word_end + 1;
  }
  return counts;
}

bool GoesBefore(const Row& a, const Row& b) {
  return a.second != b.second ? a.second > b.second : a.first < b.first;
}

void Sort(spool::TaskContext& task, std::span<Row> rows) {
  if (rows.size() <= kLeafRows) return std::sort(rows.begin(), rows.end(), GoesBefore);
  const size_t half = rows.size() / 2;
  task.Join([&] { Sort(task, rows.first(half)); }, [&] { Sort(task, rows.subspan(half)); });
  std::inplace_merge(rows.begin(), rows.begin() + half, rows.end(), GoesBefore);
}

void WordCount(spool::TaskContext& task, std::string_view input) {
  const Counts counts = Count(task, input, 0, input.size());
  std::vector<Row> rows(counts.begin(), counts.end());
  Sort(task, rows);
  for (const auto& [word, count] : rows) task.AppendResult(absl::StrCat(word, "\t", count, "\n"));
}

}  // namespace

SPOOL_PLUGIN("spool-wordcount", SPOOL_BUNDLED_VERSION, plugin) {
  plugin.Add("wordcount", "Lists each word with its count, commonest first. Forks and joins.",
             WordCount);
}
