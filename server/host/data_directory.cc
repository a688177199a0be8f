#include "server/host/data_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <string>
#include <thread>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "server/host/files.h"
#include "server/status_macros.h"

namespace spool::server {

namespace {

// A daemon that was just killed holds its lock until the kernel has taken its memory apart.
constexpr std::chrono::seconds kPatience(1);
constexpr std::chrono::milliseconds kRetryInterval(10);

absl::Status InUse(const std::filesystem::path& lock_path) {
  pid_t pid = 0;
  const bool known = absl::SimpleAtoi(ReadSmallFile(lock_path).value_or(""), &pid);
  return absl::FailedPreconditionError(absl::StrCat(
      "the data directory ", lock_path.parent_path().string(), " is in use by another spoold",
      known ? absl::StrCat(" (process ", pid, ")") : "", ": stop it, or give another --data-dir"));
}

}  // namespace

absl::StatusOr<DataDirectory> DataDirectory::Lock(const std::filesystem::path& path) {
  SPOOL_RETURN_IF_ERROR(MakePrivateDirectory(path));
  // The file is never removed, or two daemons could each lock a file of this name.
  const std::filesystem::path lock_path = path / "lock";
  UniqueFd lock(open(lock_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!lock) return FileError("write in the data directory", path);

  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return FileError("lock", lock_path);
    if (std::chrono::steady_clock::now() >= deadline) return InUse(lock_path);
    std::this_thread::sleep_for(kRetryInterval);
  }
  // Only for InUse's message, so a full disk need not stop the daemon here.
  if (ftruncate(lock.get(), 0) == 0) dprintf(lock.get(), "%d\n", getpid());
  return DataDirectory(path, std::move(lock));
}

}  // namespace spool::server
