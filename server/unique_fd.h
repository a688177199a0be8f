// A file descriptor with one owner.

#ifndef SPOOL_SERVER_UNIQUE_FD_H_
#define SPOOL_SERVER_UNIQUE_FD_H_

#include <unistd.h>

#include <utility>

namespace spool::server {

class UniqueFd {
 public:
  // Takes what open() and its kin return, so a negative number makes an empty one.
  explicit UniqueFd(int fd = -1) : fd_(fd) {}
  UniqueFd(UniqueFd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  UniqueFd& operator=(UniqueFd&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~UniqueFd() {
    if (fd_ >= 0) close(fd_);
  }

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }

 private:
  int fd_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_UNIQUE_FD_H_
