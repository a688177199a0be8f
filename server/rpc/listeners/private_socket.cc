#include "server/rpc/listeners/private_socket.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "absl/strings/str_cat.h"
#include "server/host/files.h"

namespace spool::server {

namespace {

constexpr char kStagedName[] = "spool.sock";

}  // namespace

absl::StatusOr<std::unique_ptr<PrivateSocket>> PrivateSocket::Prepare(
    const std::filesystem::path& path) {
  std::unique_ptr<PrivateSocket> socket(new PrivateSocket(path));
  socket->Remove();
  const std::filesystem::path& staging = socket->staging_;
  if (mkdir(staging.c_str(), S_IRWXU) != 0) return FileError("create the directory", staging);
  socket->staging_fd_ = UniqueFd(open(staging.c_str(), O_PATH | O_CLOEXEC));
  if (!socket->staging_fd_) return FileError("open", staging);
  return socket;
}

PrivateSocket::~PrivateSocket() { Remove(); }

std::string PrivateSocket::BindAddress() const {
  return absl::StrCat("unix:/proc/self/fd/", staging_fd_.get(), "/", kStagedName);
}

absl::Status PrivateSocket::Publish() const {
  const std::filesystem::path staged = staging_ / kStagedName;
  if (chmod(staged.c_str(), S_IRUSR | S_IWUSR) != 0 || rename(staged.c_str(), path_.c_str()) != 0) {
    return FileError("create the socket", path_);
  }
  rmdir(staging_.c_str());
  return absl::OkStatus();
}

void PrivateSocket::Remove() const {
  unlink(path_.c_str());
  unlink((staging_ / kStagedName).c_str());
  rmdir(staging_.c_str());
}

}  // namespace spool::server
