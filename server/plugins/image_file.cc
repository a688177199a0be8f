#include "server/plugins/image_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <string_view>
#include <utility>

#include "server/engine/limits.h"
#include "server/plugins/elf_file.h"
#include "server/status_macros.h"

namespace spool::server {
namespace {

constexpr size_t kMaxPluginBytes = 1024 * kMiB;

// A field is followed by its size, so the code comes first and an image is read from its end.
void PushField(std::string& image, std::string_view field) {
  const uint64_t size = field.size();
  image.append(field).append(reinterpret_cast<const char*>(&size), sizeof size);
}

std::string PopField(std::string& image) {
  uint64_t size = 0;
  image.copy(reinterpret_cast<char*>(&size), sizeof size, image.size() - sizeof size);
  const size_t start = image.size() - sizeof size - size;
  std::string field = image.substr(start, size);
  image.resize(start);
  return field;
}

absl::StatusOr<UniqueFd> SealInMemory(const std::string& name, std::string_view bytes) {
  const auto failure = [] { return absl::ErrnoToStatus(errno, "cannot copy it into memory"); };
  UniqueFd fd(memfd_create(name.substr(0, kMaxNameBytes).c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!fd) return failure();
  while (!bytes.empty()) {
    const ssize_t written = write(fd.get(), bytes.data(), bytes.size());
    if (written < 0) return failure();
    bytes.remove_prefix(written);
  }
  if (fcntl(fd.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    return failure();
  }
  return fd;
}

absl::Status CannotRead() { return absl::ErrnoToStatus(errno, "cannot read it"); }

}  // namespace

absl::StatusOr<std::string> ReadWhole(int fd) {
  struct stat file{};
  if (fstat(fd, &file) != 0) return CannotRead();
  if (!S_ISREG(file.st_mode)) return absl::InvalidArgumentError("it is not a regular file");
  if (std::cmp_greater(file.st_size, kMaxPluginBytes)) {
    return absl::InvalidArgumentError("it is larger than 1 GiB; strip it, or move its data out");
  }
  std::string bytes(file.st_size, '\0');
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = pread(fd, &bytes[done], bytes.size() - done, static_cast<off_t>(done));
    if (count < 0) return CannotRead();
    if (count == 0) bytes.resize(done);  // It is being overwritten.
    done += count;
  }
  return bytes;
}

absl::StatusOr<std::string> ReadPluginFile(const std::filesystem::path& path) {
  const UniqueFd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));  // It may be a FIFO.
  if (!fd) return CannotRead();
  return ReadWhole(fd.get());
}

absl::StatusOr<UniqueFd> WriteImage(ImageContents contents) {
  std::string& image = contents.code;
  SPOOL_RETURN_IF_ERROR(MakePrivate(image));
  PushField(image, "");  // No plugin has this name, so it ends the settings.
  for (const auto& [plugin, table] : contents.settings) {
    if (plugin.empty()) continue;
    for (const auto& [key, value] : table) {
      for (const std::string* field : {&value, &key, &plugin}) PushField(image, *field);
    }
  }
  PushField(image, contents.path.native());
  return SealInMemory(contents.path.filename(), image);
}

absl::StatusOr<ImageContents> ReadImage(int image) {
  ImageContents contents;
  SPOOL_ASSIGN_OR_RETURN(contents.code, ReadWhole(image));
  contents.path = PopField(contents.code);
  for (std::string plugin; !(plugin = PopField(contents.code)).empty();) {
    const std::string key = PopField(contents.code);
    contents.settings[plugin][key] = PopField(contents.code);
  }
  return contents;
}

}  // namespace spool::server
