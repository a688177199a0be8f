#include "server/plugins/shared_object.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "server/plugins/elf_file.h"
#include "server/status_macros.h"

namespace spool::server {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<void*> Open(const std::string& path) {
  if (void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE)) return handle;
  return absl::InvalidArgumentError(absl::StripPrefix(dlerror(), path + ": "));
}

// $ORIGIN means nothing for a copy in memory. So this loads the libraries that the original would
// find through it, and the dynamic loader then knows them by their sonames.
absl::Status LoadLibrariesBeside(const fs::path& original, const ElfNeeds& needs) {
  const std::string origin = original.parent_path();
  for (const std::string& library : needs.libraries) {
    for (std::string directory : needs.search_path) {
      if (absl::StrReplaceAll({{"$ORIGIN", origin}, {"${ORIGIN}", origin}}, &directory) == 0)
        continue;
      const fs::path candidate = fs::path(directory) / library;
      if (access(candidate.c_str(), F_OK) != 0) continue;
      if (const absl::Status status = Open(candidate).status(); !status.ok()) {
        return absl::InvalidArgumentError(absl::StrCat(library, ": ", status.message()));
      }
      break;
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<void*> OpenImage(int image, const ImageContents& contents) {
  SPOOL_ASSIGN_OR_RETURN(const ElfNeeds needs, ReadElfNeeds(contents.code));
  SPOOL_RETURN_IF_ERROR(LoadLibrariesBeside(contents.path, needs));
  // A debugger reads this path too, and would take "self" for itself.
  std::error_code error;
  const fs::path process = fs::canonical("/proc/self", error);
  if (error) return absl::ErrnoToStatus(error.value(), "plugins need /proc to be mounted");
  // dlopen knows an object by its path, so the number must never be used for another.
  const int kept = fcntl(image, F_DUPFD_CLOEXEC, 0);
  if (kept < 0) return absl::ErrnoToStatus(errno, "cannot keep it open");
  absl::StatusOr<void*> handle = Open(process / "fd" / std::to_string(kept));
  if (!handle.ok()) close(kept);
  return handle;
}

}  // namespace spool::server
