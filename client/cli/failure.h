#ifndef SPOOL_CLIENT_CLI_FAILURE_H_
#define SPOOL_CLIENT_CLI_FAILURE_H_

#include <stdexcept>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "client/cli/text.h"
#include "spool/client.h"

namespace spool::cli {

enum class Exit : int {
  kDone = 0,
  kFailed = 1,
  kUsage = 2,
  kUnreachable = 3,
  // What a shell reports for a program that SIGPIPE ended.
  kOutputClosed = 141,
};

// Ends the command. `main` prints the message, if there is one.
class Failure : public std::runtime_error {
 public:
  Failure(Exit exit, const std::string& message)
      : std::runtime_error(Printable(message)), exit_(exit) {}
  explicit Failure(const absl::Status& status)
      : Failure(client::IsUnreachable(status) ? Exit::kUnreachable : Exit::kFailed,
                std::string(status.message())) {}

  Exit exit() const { return exit_; }

 private:
  Exit exit_;
};

inline void Must(const absl::Status& status) {
  if (!status.ok()) throw Failure(status);
}

template <typename T>
T Must(absl::StatusOr<T> answer) {
  Must(answer.status());
  return *std::move(answer);
}

}  // namespace spool::cli

#endif  // SPOOL_CLIENT_CLI_FAILURE_H_
