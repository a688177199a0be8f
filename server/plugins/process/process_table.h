// What /proc says about other processes.

#ifndef SPOOL_SERVER_PLUGINS_PROCESS_PROCESS_TABLE_H_
#define SPOOL_SERVER_PLUGINS_PROCESS_PROCESS_TABLE_H_

#include <sys/types.h>

#include <cstddef>
#include <vector>

namespace spool::server {

struct ProcessEntry {
  pid_t pid = 0;
  pid_t parent = 0;
  pid_t group = 0;
  pid_t session = 0;
  bool zombie = false;
};

// This reads a file for each process of the machine, so it is not for a task's usual path.
std::vector<ProcessEntry> AllProcesses();

// Parents come before their children.
std::vector<ProcessEntry> Descendants(pid_t ancestor);

// 0 for a process that has gone.
size_t ResidentBytes(pid_t pid);

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PROCESS_PROCESS_TABLE_H_
