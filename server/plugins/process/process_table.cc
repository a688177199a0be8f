#include "server/plugins/process/process_table.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <sstream>
#include <string>
#include <system_error>

#include "server/unique_fd.h"

namespace spool::server {
namespace {

// The first few fields are all that is wanted.
std::string StartOfFile(pid_t pid, const char* name) {
  const std::string path = "/proc/" + std::to_string(pid) + "/" + name;
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  char text[256];
  const ssize_t size = file ? read(file.get(), text, sizeof text) : 0;
  return {text, static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

}  // namespace

std::vector<ProcessEntry> AllProcesses() {
  std::vector<ProcessEntry> all;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end;
       entry.increment(error)) {
    ProcessEntry process{
        .pid = static_cast<pid_t>(std::strtol(entry->path().filename().c_str(), nullptr, 10))};
    if (process.pid == 0) continue;
    // "PID (NAME) STATE PARENT GROUP SESSION", where the name may hold anything.
    const std::string stat = StartOfFile(process.pid, "stat");
    std::istringstream fields(stat.substr(stat.rfind(')') + 1));
    char state = 0;
    if (!(fields >> state >> process.parent >> process.group >> process.session)) continue;
    process.zombie = state == 'Z';
    all.push_back(process);
  }
  return all;
}

std::vector<ProcessEntry> Descendants(pid_t ancestor) {
  std::vector<ProcessEntry> all = AllProcesses();
  auto found_end = all.begin();
  const auto add_children = [&](pid_t parent) {
    found_end = std::partition(found_end, all.end(), [&](const ProcessEntry& process) {
      return process.parent == parent;
    });
  };
  add_children(ancestor);
  for (auto next = all.begin(); next != found_end; ++next) add_children(next->pid);
  all.erase(found_end, all.end());
  return all;
}

size_t ResidentBytes(pid_t pid) {
  size_t mapped_pages = 0;
  size_t resident_pages = 0;
  std::istringstream(StartOfFile(pid, "statm")) >> mapped_pages >> resident_pages;
  return resident_pages * getpagesize();
}

}  // namespace spool::server
