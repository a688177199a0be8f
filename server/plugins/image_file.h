// An image is a sealed file in memory: a private copy of a plugin, followed by its path and the
// settings. So one descriptor lets another process load just what the daemon did, overwriting the
// original cannot crash running code, and the original may be on a noexec mount.

#ifndef SPOOL_SERVER_PLUGINS_IMAGE_FILE_H_
#define SPOOL_SERVER_PLUGINS_IMAGE_FILE_H_

#include <filesystem>
#include <string>

#include "absl/status/statusor.h"
#include "server/plugins/plugin_settings.h"
#include "server/unique_fd.h"

namespace spool::server {

struct ImageContents {
  std::string code;
  std::filesystem::path path;
  PluginSettings settings;
};

// The bytes of a plugin's file.
absl::StatusOr<std::string> ReadPluginFile(const std::filesystem::path& path);

// Refuses code that is not a whole shared object for this machine.
absl::StatusOr<UniqueFd> WriteImage(ImageContents contents);

absl::StatusOr<ImageContents> ReadImage(int image);

// All of a regular file, whatever the descriptor's position.
absl::StatusOr<std::string> ReadWhole(int fd);

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_IMAGE_FILE_H_
