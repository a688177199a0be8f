// What the daemon, its supervisors and its workers say to each other. All three are of one build on
// one machine, so numbers travel in its byte order.
//
//   frame  = kind:u32  fields_size:u32  body_size:u32  fields  body
//   fields = a u64 for each member of the message, in order

#ifndef SPOOL_SERVER_PLUGINS_PROCESS_MESSAGES_H_
#define SPOOL_SERVER_PLUGINS_PROCESS_MESSAGES_H_

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace spool::server {

enum class MessageKind : uint32_t {
  kHello = 0x5b001,  // Unlike anything that a plugin would write to the wrong descriptor.
  kLaunch,
  kSignal,
  kEnded,
  kRunTask,
  kStopTask,
  kLog,
  kProgress,
  kTaskDone,
};

// Between the daemon and a supervisor.

// Comes first, and carries the lifeline, and the lock if there is one.
struct HelloMessage {
  static constexpr MessageKind kKind = MessageKind::kHello;
  uint64_t max_open_files;
};

// The body is a directory, a program's path and its arguments, each ended by a NUL. The descriptors
// that it carries become the program's 1, 2 and so on.
struct LaunchMessage {
  static constexpr MessageKind kKind = MessageKind::kLaunch;
  uint64_t descriptors;
};

// For the program and all its descendants. SIGKILL is repeated until there is none.
struct SignalMessage {
  static constexpr MessageKind kKind = MessageKind::kSignal;
  uint64_t signal;
};

// The program has ended. If it left descendants, this comes again when they have too.
struct EndedMessage {
  static constexpr MessageKind kKind = MessageKind::kEnded;
  uint64_t directory_errno;  // Either is nonzero if the program never started.
  uint64_t start_errno;
  uint64_t wait_status;
  uint64_t descendants_left;
};

// Between the daemon and a worker.

// The body is the input. The first message for an image carries its descriptor.
struct RunTaskMessage {
  static constexpr MessageKind kKind = MessageKind::kRunTask;
  uint64_t serial;
  uint64_t image;
  uint64_t type_index;
  uint64_t task_id;
  uint64_t attempt;
  uint64_t max_output_bytes;
  uint64_t memory_limit;
  uint64_t kill_grace_ns;
  uint64_t log_level;
};

// Travels on a channel of its own, so it may overtake its task or come after the task's end.
struct StopTaskMessage {
  static constexpr MessageKind kKind = MessageKind::kStopTask;
  uint64_t serial;
  uint64_t reason;
};

// The body of each of the next two is its text.
struct LogMessage {
  static constexpr MessageKind kKind = MessageKind::kLog;
  uint64_t level;
};

struct ProgressMessage {
  static constexpr MessageKind kKind = MessageKind::kProgress;
  uint64_t done;
  uint64_t total;
};

// The body is the result or the error.
struct TaskDoneMessage {
  static constexpr MessageKind kKind = MessageKind::kTaskDone;
  uint64_t verdict;
  uint64_t over_memory_limit;
  uint64_t worn_out;  // The worker should get no other task.
};

struct Frame {
  MessageKind kind{};
  std::string_view fields;
  std::string_view body;

  // Nothing if the frame holds some other message.
  template <typename Message>
  std::optional<Message> As() const {
    if (kind != Message::kKind || fields.size() != sizeof(Message)) return std::nullopt;
    Message message;
    std::memcpy(&message, fields.data(), fields.size());
    return message;
  }
};

template <typename Message>
Frame ToFrame(const Message& message, std::string_view body = {}) {
  static_assert(std::has_unique_object_representations_v<Message>, "padding would be sent");
  return {Message::kKind, {reinterpret_cast<const char*>(&message), sizeof message}, body};
}

// All of a frame that comes before its body.
std::string EncodeHead(const Frame& frame);

struct ParsedFrame {
  // How many bytes the frame takes, as far as is known. It is whole if there were that many.
  size_t size = 0;
  Frame frame;
};

// Parses the frame at the start of `bytes`. Nothing if that cannot be one.
std::optional<ParsedFrame> ParseFrame(std::string_view bytes);

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PROCESS_MESSAGES_H_
