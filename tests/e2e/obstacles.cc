// Tasks that give the controls something to deal with.

#include <chrono>
#include <csignal>
#include <filesystem>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>

#include "spool/plugin.h"

namespace {

using spool::TaskContext;

std::string Stubborn(TaskContext& task, std::string_view path) {
  task.ReportProgress(1, 2, "holding\x1b[2J");
  while (!std::filesystem::exists(path)) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  return "let go";
}

std::string NeedsFile(TaskContext& /*task*/, std::string_view path) {
  if (!std::filesystem::exists(path)) throw std::runtime_error("no file yet");
  return "found";
}

std::string ThirdTime(TaskContext& task, std::string_view /*input*/) {
  if (task.attempt() < 3) throw std::runtime_error("attempt " + std::to_string(task.attempt()));
  return "lucky";
}

std::string Die(TaskContext& /*task*/, std::string_view /*input*/) {
  std::raise(SIGKILL);
  return "";
}

}  // namespace

SPOOL_PLUGIN("obstacles", "7.1.0", plugin) {
  plugin.Add("stubborn", "Ignores stop requests until the named file exists.", Stubborn);
  plugin.Add("needs-file", "Fails unless the named file exists.", NeedsFile);
  plugin.Add("third-time", "Succeeds at its third attempt.", ThirdTime);
  plugin.Add("die", "Kills its own process.", Die);
}
