// What spool-supervisor and spool-worker have in common.

#ifndef SPOOL_SERVER_PLUGINS_PROCESS_HELPER_PROGRAM_H_
#define SPOOL_SERVER_PLUGINS_PROCESS_HELPER_PROGRAM_H_

#include <cstdio>
#include <string_view>

namespace spool::server {

// A worker's channels to the daemon.
inline constexpr int kTaskChannelFd = 3;
inline constexpr int kStopChannelFd = 4;

// The first argument is the daemon's version, since an upgrade may replace these programs while it
// runs. If that is not this program's version, says so.
inline bool StartedByOwnDaemon(int argc, char** argv) {
  if (argc > 1 && std::string_view(argv[1]) == SPOOL_VERSION) return true;
  std::fprintf(stderr, "%s serves spoold %s only; after an upgrade, restart spoold\n", argv[0],
               SPOOL_VERSION);
  return false;
}

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PROCESS_HELPER_PROGRAM_H_
