#include "server/plugins/process/output_pipe.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "server/engine/limits.h"
#include "server/plugins/plugin_text.h"

namespace spool::server {
namespace {

constexpr size_t kReadBytes = 64 * kKiB;
constexpr size_t kTailBytes = 2 * kKiB;

std::string_view Last(std::string_view bytes, size_t count) {
  return bytes.substr(bytes.size() - std::min(bytes.size(), count));
}

}  // namespace

absl::Status OutputPipe::Open() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe");
  reader_ = UniqueFd(ends[0]);
  writer_ = UniqueFd(ends[1]);
  fcntl(reader_.get(), F_SETFL, O_NONBLOCK);
  return absl::OkStatus();
}

void OutputPipe::Drain(Sink sink) {
  int held = 0;
  if (!open() || ioctl(reader_.get(), FIONREAD, &held) != 0) return;
  do {
    char bytes[kReadBytes];
    const ssize_t size = read(reader_.get(), bytes, sizeof bytes);
    if (size == 0) reader_ = UniqueFd();
    if (size <= 0) return;
    sink({bytes, static_cast<size_t>(size)});
    held -= static_cast<int>(size);
  } while (held > 0);
}

void OutputTail::Add(std::string_view bytes) {
  // One byte more than is shown tells that some were dropped.
  bytes_ = std::string(Last(bytes_.append(Last(bytes, kTailBytes + 1)), kTailBytes + 1));
}

std::string OutputTail::After(std::string_view message) const {
  const std::string_view all(bytes_.data(), bytes_.find_last_not_of(" \t\r\n") + 1);
  // Escaping makes binary output longer, and it is the start that must give way.
  for (size_t count = kTailBytes; count > 0 && !all.empty(); count /= 2) {
    std::string_view tail = Last(all, count);
    const bool cut = tail.size() < all.size() || bytes_.size() > kTailBytes;
    const auto inside_character = [&] { return !tail.empty() && (tail.front() & 0xc0) == 0x80; };
    for (int i = 0; cut && i < 3 && inside_character(); ++i) tail.remove_prefix(1);
    std::string text = ToUtf8(message) + (cut ? ": ..." : ": ") + ToUtf8(tail);
    if (text.size() <= kMaxErrorBytes) return text;
  }
  return ToUtf8(message);
}

}  // namespace spool::server
