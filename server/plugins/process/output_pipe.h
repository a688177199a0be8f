// Reading what another process prints.

#ifndef SPOOL_SERVER_PLUGINS_PROCESS_OUTPUT_PIPE_H_
#define SPOOL_SERVER_PLUGINS_PROCESS_OUTPUT_PIPE_H_

#include <poll.h>

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "server/unique_fd.h"

namespace spool::server {

// A pipe whose reader never waits.
class OutputPipe {
 public:
  using Sink = absl::FunctionRef<void(std::string_view)>;

  absl::Status Open();

  // The end for the other process. While this process holds it too, the pipe stays open().
  int writer() const { return writer_.get(); }
  void CloseWriter() { writer_ = UniqueFd(); }

  // False once a read has found that no writer is left.
  bool open() const { return static_cast<bool>(reader_); }
  pollfd ToPoll() const { return {.fd = reader_.get(), .events = POLLIN}; }

  // Passes on what the pipe holds now, and no more, however fast it is refilled.
  void Drain(Sink sink);

 private:
  UniqueFd reader_;
  UniqueFd writer_;
};

// The end of what a process printed, for an error's message.
class OutputTail {
 public:
  void Add(std::string_view bytes);

  // `message`, then the tail if there is any: valid UTF-8 that fits an error without being cut.
  std::string After(std::string_view message) const;

 private:
  std::string bytes_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PROCESS_OUTPUT_PIPE_H_
