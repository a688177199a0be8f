// Tasks for trying a pool out: echo, sleep and fail.

#include <stdexcept>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/time/time.h"
#include "spool/plugin.h"

namespace {

std::string_view Echo(spool::TaskContext& /*task*/, std::string_view input) { return input; }

void Sleep(spool::TaskContext& task, std::string_view input) {
  const std::string text(absl::StripAsciiWhitespace({input.data(), input.size()}));
  absl::Duration duration;
  if (!absl::ParseDuration(text, &duration) || duration < absl::ZeroDuration()) {
    throw spool::PermanentError("the input is not a duration; write one like 250ms, 1.5s or 2h");
  }
  task.SleepFor(absl::ToChronoNanoseconds(duration));
}

void Fail(spool::TaskContext& /*task*/, std::string_view input) {
  throw std::runtime_error(std::string(input));
}

}  // namespace

SPOOL_PLUGIN("spool-basic", SPOOL_BUNDLED_VERSION, plugin) {
  plugin.Add("echo", "Returns its input.", Echo);
  plugin.Add("sleep", "Sleeps for a duration such as 250ms, 1.5s or 2h, or until stopped.", Sleep);
  plugin.Add("fail", "Fails, retryably, with its input as the message.", Fail);
}
