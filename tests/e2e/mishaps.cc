// A plugin whose tasks do what isolation has to contain, or report what they find around them.

#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>

#include "spool/plugin.h"

namespace {

using spool::TaskContext;
using Input = std::string_view;

size_t Mebibytes(Input input) { return std::stoul(std::string(input)) << 20; }

void* Touch(size_t size) {
  return mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1,
              0);
}

std::string Pid(TaskContext& /*task*/, Input /*input*/) { return std::to_string(getpid()); }

// Ignores every request to stop, for longer than any test waits.
void Stubborn(TaskContext& task, Input /*input*/) {
  task.Log(spool::LogLevel::kInfo, "stubborn in " + std::to_string(getpid()));
  for (unsigned left = 120; left > 0;) left = sleep(left);
}

void Patient(TaskContext& task, Input /*input*/) {
  constexpr uint64_t kSteps = 1'000'000;
  for (uint64_t step = 1; step <= kSteps; ++step) task.ReportProgress(step, kSteps, "counting");
  task.SleepFor(std::chrono::minutes(2));
  task.Log(spool::LogLevel::kWarning,
           "stopped for reason " + std::to_string(static_cast<int>(task.WhyStopped())));
}

std::string Fork(TaskContext& /*task*/, Input input) {
  const pid_t child = fork();
  if (child == 0 && input != "return") {
    setsid();
    sleep(120);
    _exit(0);
  }
  if (input == "crash") std::abort();
  return std::to_string(child);
}

}  // namespace

SPOOL_PLUGIN("mishaps", "1", plugin) {
  plugin.Add("pid", "", Pid);
  plugin.Add("stubborn", "", Stubborn);
  plugin.Add("patient", "", Patient);
  plugin.Add("fork", "", Fork);
  plugin.Add("setting", "",
             [word = plugin.Setting("word", "unset")](TaskContext&, Input) { return word; });
  plugin.Add("segfault", "", [](TaskContext&, Input) {
    *static_cast<volatile char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0)) = 1;
  });
  plugin.Add("abort", "", [](TaskContext&, Input input) {
    std::fwrite(input.data(), 1, input.size(), stderr);
    std::abort();
  });
  plugin.Add("exit", "",
             [](TaskContext&, Input input) { std::exit(std::stoi(std::string(input))); });
  plugin.Add("print", "", [](TaskContext&, Input input) { std::puts(std::string(input).c_str()); });
  plugin.Add("scribble", "", [](TaskContext&, Input input) {
    for (int fd = 3; fd < 16; ++fd) dprintf(fd, "%s", std::string(input).c_str());
  });
  plugin.Add("close-all", "", [](TaskContext&, Input) { closefrom(3); });
  plugin.Add("leak", "", [](TaskContext&, Input input) { Touch(Mebibytes(input)); });
  plugin.Add("spike", "",
             [](TaskContext&, Input input) { munmap(Touch(Mebibytes(input)), Mebibytes(input)); });
  plugin.Add("hog", "", [](TaskContext& task, Input input) {
    Touch(Mebibytes(input));
    Stubborn(task, input);
  });
  plugin.Add("reserve", "", [](TaskContext&, Input input) {
    const void* space = mmap(nullptr, Mebibytes(input), PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return std::string(space == MAP_FAILED ? "refused" : "reserved");
  });
}
