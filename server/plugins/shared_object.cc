#include "server/plugins/shared_object.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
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

absl::StatusOr<void*> OpenFromMemory(const std::string& name, std::string_view content) {
  const int fd = memfd_create(name.c_str(), MFD_CLOEXEC);
  if (fd < 0) return absl::ErrnoToStatus(errno, "cannot copy it into memory");
  absl::Cleanup close_fd = [fd] { close(fd); };
  while (!content.empty()) {
    const ssize_t written = write(fd, content.data(), content.size());
    if (written < 0) return absl::ErrnoToStatus(errno, "cannot copy it into memory");
    content.remove_prefix(written);
  }
  // A debugger reads this path too, and would take "self" for itself.
  std::error_code error;
  const fs::path process = fs::canonical("/proc/self", error);
  if (error) return absl::ErrnoToStatus(error.value(), "plugins need /proc to be mounted");
  absl::StatusOr<void*> handle = Open(process / "fd" / std::to_string(fd));
  // dlopen knows an object by its path: were the number used again, it would return this one.
  if (handle.ok()) std::move(close_fd).Cancel();
  return handle;
}

}  // namespace

absl::StatusOr<void*> LoadPrivateCopy(const fs::path& path) {
  // Opening a FIFO would block. Other faults are left for the open to name.
  if (std::error_code ignored; fs::is_other(path, ignored) || fs::is_directory(path, ignored)) {
    return absl::InvalidArgumentError("it is not a regular file");
  }
  const std::ifstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, "cannot read it");
  std::ostringstream content;
  content << file.rdbuf();

  SPOOL_ASSIGN_OR_RETURN(const ElfNeeds needs, ReadElfNeeds(content.view()));
  SPOOL_RETURN_IF_ERROR(LoadLibrariesBeside(path, needs));
  return OpenFromMemory(path.filename(), content.view());
}

}  // namespace spool::server
