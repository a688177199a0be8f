// The `command` task. The host decides which programs may run, and sees to their end.

#include <algorithm>
#include <string_view>
#include <vector>

#include "spool/plugin.h"

namespace {

// More than Linux ever passes to a program.
constexpr size_t kMaxWords = 1'000'000;

void Command(spool::TaskContext& task, std::string_view input) {
  std::vector<std::string_view> words;
  for (size_t start = 0; start <= input.size();) {
    if (words.size() == kMaxWords) {
      throw spool::PermanentError("there are too many arguments; pass them in a file");
    }
    const size_t end = std::min(input.find('\0', start), input.size());
    words.push_back(input.substr(start, end - start));
    start = end + 1;
  }
  task.RunProgram(words, [&](std::string_view printed) { task.AppendResult(printed); });
}

}  // namespace

SPOOL_PLUGIN("spool-command", SPOOL_BUNDLED_VERSION, plugin) {
  plugin.Add("command",
             "Runs a program that --allow-command names, and returns its stdout. The input is the "
             "program and its arguments, separated by NUL.",
             Command);
}
