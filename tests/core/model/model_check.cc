#include "tests/core/model/model_check.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "spool/internal/atomic.h"

namespace spool::model {
namespace {

bool SamePlace(const Where& a, const Where& b) {
  return a.line() == b.line() && a.column() == b.column() &&
         std::strcmp(a.file_name(), b.file_name()) == 0;
}

// Filled in during executions, where an allocation would count as a leak.
std::array<Where, 512> reached;
size_t reached_count = 0;
bool recording = false;
std::optional<Where> weakened;

std::optional<std::string> Run(const Check& check) {
  return Explore(check.make, check.threads, check.executions);
}

}  // namespace

bool IsWeakened(Where where) {
  const auto same = [&](const Where& other) { return SamePlace(where, other); };
  if (recording && std::ranges::none_of(std::span(reached).first(reached_count), same)) {
    reached.at(reached_count++) = where;
  }
  return weakened && same(*weakened);
}

testing::AssertionResult Holds(const Check& check) {
  const std::optional<std::string> history = Run(check);
  return history ? testing::AssertionFailure() << *history : testing::AssertionSuccess();
}

testing::AssertionResult FailsWhenWeakened(const std::vector<std::string_view>& files,
                                           const std::vector<Check>& checks) {
  reached_count = 0;
  for (Check check : checks) {
    check.executions /= 10;
    recording = true;
    const testing::AssertionResult result = Holds(check);
    recording = false;
    if (!result) return result;
  }

  std::string problems;
  for (const std::string_view file : files) {
    bool any = false;
    for (const Where& where : std::span(reached).first(reached_count)) {
      if (!std::string_view(where.file_name()).ends_with(file)) continue;
      any = true;
      weakened = where;
      const bool caught = std::ranges::any_of(checks, [](const Check& c) { return !!Run(c); });
      weakened.reset();
      if (!caught) {
        problems += "\nno check needs " + std::string(file) + ":" + std::to_string(where.line());
      }
    }
    if (!any) problems += "\nno check reaches an ordering in " + std::string(file);
  }
  return problems.empty() ? testing::AssertionSuccess() : testing::AssertionFailure() << problems;
}

}  // namespace spool::model
