#include "client/cli/items.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "client/cli/failure.h"
#include "client/cli/text.h"
#include "spool/client.h"

namespace spool::cli {
namespace {

constexpr size_t kReadSize = size_t{64} << 10;

absl::Status CannotRead(const std::string& name) {
  return absl::InvalidArgumentError("cannot read " + name + ": " +
                                    std::generic_category().message(errno));
}

absl::Status TooLarge(const std::string& name) {
  return absl::InvalidArgumentError(name + " is over the limit of " +
                                    FormatSize(client::kMaxInputSize) + " for an input; split it");
}

// Appends one read to `text`, and gives its size: 0 at the end, negative on an error.
ssize_t ReadSome(int fd, std::string& text) {
  char buffer[kReadSize];
  ssize_t size = 0;
  do {
    size = read(fd, buffer, sizeof buffer);
    if (size < 0 && errno == EAGAIN) {
      pollfd in{.fd = fd, .events = POLLIN};
      poll(&in, 1, -1);
    }
  } while (size < 0 && (errno == EINTR || errno == EAGAIN));
  if (size > 0) text.append(buffer, size);
  return size;
}

// False if the stop came first.
bool AwaitStdin(const std::stop_token& stop) {
  constexpr int kLookForStopMs = 100;
  pollfd in{.fd = STDIN_FILENO, .events = POLLIN};
  while (!stop.stop_requested()) {
    if (poll(&in, 1, kLookForStopMs) > 0) return true;
  }
  return false;
}

}  // namespace

absl::StatusOr<std::string> ReadInput(int fd, const std::string& name) {
  std::string input;
  while (const ssize_t size = ReadSome(fd, input)) {
    if (size < 0) return CannotRead(name);
    if (input.size() > client::kMaxInputSize) return TooLarge(name);
  }
  return input;
}

absl::StatusOr<std::string> ReadInputFile(std::string_view path) {
  if (path.find('\0') != std::string_view::npos) {
    return absl::InvalidArgumentError("a path cannot hold a NUL; use -0 for a NUL-separated list");
  }
  const std::string name(path);
  // Looks before it opens, since opening a FIFO or a device can block or have effects.
  struct stat file{};
  if (stat(name.c_str(), &file) != 0) return CannotRead("the file");
  if (!S_ISREG(file.st_mode)) return absl::InvalidArgumentError("it is not a regular file");
  if (std::cmp_greater(file.st_size, client::kMaxInputSize)) return TooLarge("the file");
  const int fd = open(name.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0) return CannotRead("the file");
  const absl::Cleanup closer = [fd] { close(fd); };
  return ReadInput(fd, "the file");
}

std::optional<Items> ItemReader::Next(const std::stop_token& stop) {
  while (!at_end_ && AwaitStdin(stop)) {
    const size_t old_size = partial_.size();
    const ssize_t size = ReadSome(STDIN_FILENO, partial_);
    if (size < 0) throw Failure(CannotRead("stdin"));
    at_end_ = size == 0;
    if (at_end_ && !partial_.empty()) return Split(std::exchange(partial_, {}));

    const size_t last = std::string_view(partial_).substr(old_size).rfind(separator_);
    if (last != std::string_view::npos) {
      std::string text = std::move(partial_);
      partial_ = text.substr(old_size + last + 1);
      text.resize(old_size + last + 1);
      return Split(std::move(text));
    }
    if (partial_.size() > client::kMaxInputSize + kReadSize) partial_.resize(old_size);
  }
  return std::nullopt;
}

Items ItemReader::Split(std::string text) {
  Items items{.storage = std::make_shared<const std::string>(std::move(text))};
  std::string_view rest = *items.storage;
  const bool lines = separator_ == '\n';
  if (std::exchange(at_start_, false) && lines) {
    if (rest.starts_with("\xFF\xFE") || rest.starts_with("\xFE\xFF")) {
      throw Failure(Exit::kFailed, "stdin is UTF-16; convert it with `iconv -f UTF-16 -t UTF-8`");
    }
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    if (rest.starts_with(kByteOrderMark)) rest.remove_prefix(kByteOrderMark.size());
  }
  while (!rest.empty()) {
    std::string_view item = rest.substr(0, rest.find(separator_));
    const bool terminated = item.size() < rest.size();
    rest.remove_prefix(item.size() + (terminated ? 1 : 0));
    if (lines && terminated && item.ends_with('\r')) item.remove_suffix(1);
    items.views.push_back(item);
  }
  return items;
}

}  // namespace spool::cli
