// Where a daemon keeps its state, and the lock that keeps a second daemon out.

#ifndef SPOOL_SERVER_HOST_DATA_DIRECTORY_H_
#define SPOOL_SERVER_HOST_DATA_DIRECTORY_H_

#include <filesystem>
#include <utility>

#include "absl/status/statusor.h"
#include "server/unique_fd.h"

namespace spool::server {

class DataDirectory {
 public:
  // Creates the directory if need be. The lock lasts as long as this object, or the process.
  static absl::StatusOr<DataDirectory> Lock(const std::filesystem::path& path);

  std::filesystem::path socket() const { return path_ / "spool.sock"; }
  std::filesystem::path journal() const { return path_ / "journal.db"; }
  std::filesystem::path running_tasks() const { return path_ / "running-tasks"; }
  std::filesystem::path supervisors_lock() const { return path_ / "supervisors.lock"; }
  std::filesystem::path token() const { return path_ / "token"; }
  std::filesystem::path tls() const { return path_ / "tls"; }

 private:
  DataDirectory(std::filesystem::path path, UniqueFd lock)
      : path_(std::move(path)), lock_(std::move(lock)) {}

  std::filesystem::path path_;
  UniqueFd lock_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_HOST_DATA_DIRECTORY_H_
