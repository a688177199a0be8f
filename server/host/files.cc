#include "server/host/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "server/engine/limits.h"
#include "server/unique_fd.h"

namespace spool::server {

absl::Status FileError(const char* action, const std::filesystem::path& path) {
  const int error = errno;
  return absl::ErrnoToStatus(error, absl::StrCat("cannot ", action, " ", path.string()));
}

absl::StatusOr<std::string> ReadSmallFile(const std::filesystem::path& path) {
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return FileError("read", path);
  std::string content;
  std::array<char, 4 * kKiB> buffer{};
  while (content.size() <= kMiB) {
    const ssize_t count = read(file.get(), buffer.data(), buffer.size());
    if (count < 0) return FileError("read", path);
    if (count == 0) return content;
    content.append(buffer.data(), count);
  }
  return absl::InvalidArgumentError(
      absl::StrCat(path.string(), " is larger than 1 MiB: is it the right file?"));
}

absl::Status WritePrivateFile(const std::filesystem::path& path, std::string_view content) {
  std::string draft = path.string() + ".XXXXXX";
  const UniqueFd file(mkostemp(draft.data(), O_CLOEXEC));  // With mode 0600.
  if (!file) return FileError("write", path);
  absl::Cleanup discard = [&] { unlink(draft.c_str()); };
  while (!content.empty()) {
    const ssize_t count = write(file.get(), content.data(), content.size());
    if (count < 0) return FileError("write", path);
    content.remove_prefix(count);
  }
  if (fsync(file.get()) != 0 || rename(draft.c_str(), path.c_str()) != 0) {
    return FileError("write", path);
  }
  std::move(discard).Cancel();

  const UniqueFd directory(open(path.parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  if (!directory || fsync(directory.get()) != 0) return FileError("sync", path.parent_path());
  return absl::OkStatus();
}

absl::Status MakePrivateDirectory(const std::filesystem::path& path) {
  std::filesystem::path reached;
  for (const std::filesystem::path& part : path) {
    reached /= part;
    if (mkdir(reached.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
      return FileError("create the directory", reached);
    }
  }
  return absl::OkStatus();
}

}  // namespace spool::server
