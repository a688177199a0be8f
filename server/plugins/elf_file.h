#ifndef SPOOL_SERVER_PLUGINS_ELF_FILE_H_
#define SPOOL_SERVER_PLUGINS_ELF_FILE_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace spool::server {

// What a shared object asks of the dynamic loader.
struct ElfNeeds {
  std::vector<std::string> libraries;
  // Its RUNPATH or RPATH, as written.
  std::vector<std::string> search_path;
};

// Reads a whole ELF file. Refuses one that is cut short, which dlopen would map all the same and
// then die of SIGBUS.
absl::StatusOr<ElfNeeds> ReadElfNeeds(std::string_view file);

// Checks that `file` is a whole shared object for this machine, and turns its "unique" symbols into
// weak ones. GCC makes the static variables of inline functions unique unless told otherwise, and a
// new version of a plugin would then be bound to the old version's.
absl::Status MakePrivate(std::string& file);

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_ELF_FILE_H_
