// The daemon's own small files: settings, tokens and keys.

#ifndef SPOOL_SERVER_HOST_FILES_H_
#define SPOOL_SERVER_HOST_FILES_H_

#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace spool::server {

// errno as a status that reads "cannot ACTION PATH: REASON".
absl::Status FileError(const char* action, const std::filesystem::path& path);

// Refuses a file of over 1 MiB. A missing one is NOT_FOUND.
absl::StatusOr<std::string> ReadSmallFile(const std::filesystem::path& path);

// Only the owner can ever read the file. After a crash it is either as it was, or complete.
absl::Status WritePrivateFile(const std::filesystem::path& path, std::string_view content);

// Only the owner can enter the directory, unless it was there already. Creates its parents too.
absl::Status MakePrivateDirectory(const std::filesystem::path& path);

}  // namespace spool::server

#endif  // SPOOL_SERVER_HOST_FILES_H_
