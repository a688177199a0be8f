#ifndef SPOOL_SERVER_PLUGINS_SHARED_OBJECT_H_
#define SPOOL_SERVER_PLUGINS_SHARED_OBJECT_H_

#include <filesystem>

#include "absl/status/statusor.h"

namespace spool::server {

// Loads a private copy of the shared object at `path`, and returns its handle for dlsym.
//
// The copy is in memory, so overwriting the file cannot crash running code, and the file may be on
// a noexec mount. It is never unloaded: its threads, thread-locals and exit handlers may outlive
// any moment at which that would seem safe.
absl::StatusOr<void*> LoadPrivateCopy(const std::filesystem::path& path);

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_SHARED_OBJECT_H_
