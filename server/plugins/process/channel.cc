#include "server/plugins/process/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "server/engine/limits.h"

namespace spool::server {
namespace {

constexpr size_t kBufferBytes = 64 * kKiB;
constexpr size_t kMaxDescriptors = 4;

struct alignas(cmsghdr) ControlBuffer {
  char bytes[CMSG_SPACE(kMaxDescriptors * sizeof(int))] = {};
};

void Await(int fd, int16_t events) {
  pollfd ready{.fd = fd, .events = events};
  poll(&ready, 1, -1);
}

}  // namespace

UniqueFd Channel::Open() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return UniqueFd();
  *this = Channel(UniqueFd(ends[0]));
  return UniqueFd(ends[1]);
}

bool Channel::Send(const Frame& frame, std::vector<int> descriptors) {
  Post(frame, std::move(descriptors));
  while (Flush()) {
    if (!sending()) return true;
    Await(fd(), POLLOUT);
  }
  return false;
}

std::optional<Frame> Channel::Receive() {
  while (true) {
    if (std::optional<Frame> frame = Next()) return frame;
    if (state_ != State::kOpen) return std::nullopt;
    // A blocking read would also be woken each time that the peer reads.
    Await(fd(), POLLIN);
    Fill();
  }
}

void Channel::Post(const Frame& frame, std::vector<int> descriptors) {
  head_ = EncodeHead(frame);
  body_ = frame.body;
  descriptors_ = std::move(descriptors);
}

bool Channel::Flush() {
  iovec parts[] = {{head_.data(), head_.size()}, {const_cast<char*>(body_.data()), body_.size()}};
  msghdr message{.msg_iov = parts, .msg_iovlen = std::size(parts)};
  ControlBuffer control;
  if (!descriptors_.empty()) {
    const size_t size = std::min(descriptors_.size(), kMaxDescriptors) * sizeof(int);
    message.msg_control = control.bytes;
    message.msg_controllen = CMSG_SPACE(size);
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(size);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), descriptors_.data(), size);
  }
  const ssize_t sent = sendmsg(fd(), &message, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent < 0) {
    if (errno == EAGAIN) return true;
    shutdown(fd(), SHUT_WR);  // If the peer is still there, it must not wait for the rest.
    body_ = {};
    head_.clear();
    return false;
  }
  const size_t of_head = std::min<size_t>(sent, head_.size());
  head_.erase(0, of_head);
  body_.remove_prefix(sent - of_head);
  descriptors_.clear();
  return true;
}

bool Channel::Fill() {
  if (state_ != State::kOpen) return false;
  if (begin_ == end_) begin_ = end_ = 0;
  if (end_ == capacity_ || begin_ + frame_size_ > capacity_) {
    Reallocate(std::max(frame_size_, end_ - begin_ + kBufferBytes));
  }

  iovec room{buffer_.get() + end_, capacity_ - end_};
  ControlBuffer control;
  msghdr message{.msg_iov = &room,
                 .msg_iovlen = 1,
                 .msg_control = control.bytes,
                 .msg_controllen = sizeof control.bytes};
  const ssize_t size = recvmsg(fd(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (size < 0 && errno == EAGAIN) return false;
  if (size <= 0) {
    state_ = size < 0 && errno == ECONNRESET ? State::kClosedUnread : State::kClosed;
    return false;
  }
  end_ += size;
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&message)) {
    for (size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
      int descriptor = -1;
      std::memcpy(&descriptor, CMSG_DATA(rights) + at, sizeof descriptor);
      received_.emplace_back(descriptor);
    }
  }
  return true;
}

std::optional<Frame> Channel::Next() {
  const std::optional<ParsedFrame> parsed = ParseFrame({buffer_.get() + begin_, end_ - begin_});
  if (!parsed) {
    state_ = State::kGarbled;
    return std::nullopt;
  }
  frame_size_ = parsed->size;
  if (frame_size_ > end_ - begin_) return std::nullopt;
  begin_ += std::exchange(frame_size_, 0);
  return parsed->frame;
}

void Channel::Trim() {
  if (capacity_ > kMiB) Reallocate(end_ - begin_ + kBufferBytes);
}

void Channel::Reallocate(size_t capacity) {
  auto buffer = std::make_unique_for_overwrite<char[]>(capacity);
  std::copy(buffer_.get() + begin_, buffer_.get() + end_, buffer.get());
  buffer_ = std::move(buffer);
  capacity_ = capacity;
  end_ -= std::exchange(begin_, 0);
}

}  // namespace spool::server
