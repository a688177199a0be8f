#ifndef SPOOL_SERVER_PLUGINS_PROCESS_CHANNEL_H_
#define SPOOL_SERVER_PLUGINS_PROCESS_CHANNEL_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/plugins/process/messages.h"
#include "server/unique_fd.h"

namespace spool::server {

// Frames, and descriptors with them, over a Unix stream socket. One thread may send while another
// receives.
class Channel {
 public:
  enum class State : uint8_t {
    kOpen,
    kClosed,
    kClosedUnread,  // The peer went before it had read all that it was sent.
    kGarbled,
  };

  explicit Channel(UniqueFd socket = UniqueFd()) : socket_(std::move(socket)) {}

  // Opens a new channel, and gives the peer's end of it: an empty one, with errno set, on failure.
  UniqueFd Open();

  int fd() const { return socket_.get(); }
  // What receiving has found.
  State state() const { return state_; }

  // These two wait. They give false, or nothing, if the peer has gone.
  bool Send(const Frame& frame, std::vector<int> descriptors = {});
  std::optional<Frame> Receive();

  // The rest never wait, and are for a caller that polls fd().

  // Starts to send a frame, whose body and descriptors must last while sending() is true.
  void Post(const Frame& frame, std::vector<int> descriptors = {});
  bool sending() const { return !head_.empty() || !body_.empty(); }
  // Sends what fits. False if the peer has gone.
  bool Flush();

  // Reads what has arrived, and says whether that was anything.
  bool Fill();
  // A whole frame from what has been read. It is valid until the next Fill, Receive or Trim.
  std::optional<Frame> Next();

  // Those that have come since the last call.
  std::vector<UniqueFd> TakeDescriptors() { return std::exchange(received_, {}); }

  // Frees the memory that a large frame took.
  void Trim();

 private:
  void Reallocate(size_t capacity);

  UniqueFd socket_;

  std::string head_;
  std::string_view body_;
  std::vector<int> descriptors_;

  State state_ = State::kOpen;
  std::unique_ptr<char[]> buffer_;  // Unparsed bytes are [begin_, end_).
  size_t capacity_ = 0;
  size_t begin_ = 0;
  size_t end_ = 0;
  size_t frame_size_ = 0;  // Of the frame at begin_, as far as is known.
  std::vector<UniqueFd> received_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PROCESS_CHANNEL_H_
