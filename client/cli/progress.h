#ifndef SPOOL_CLIENT_CLI_PROGRESS_H_
#define SPOOL_CLIENT_CLI_PROGRESS_H_

#include <chrono>
#include <cstdint>
#include <string>

#include "client/cli/command.h"

namespace spool::v1 {
class Progress;
}

namespace spool::cli {

// As in "3/10 resizing".
std::string FormatProgress(const v1::Progress& progress);

// A line of a terminal, on stderr, that is drawn over and over.
class StatusLine {
 public:
  ~StatusLine() { Erase(); }

  void Draw(const std::string& text);
  void Erase();

 private:
  bool visible_ = false;
};

// A progress bar on stderr, if that is a terminal and the user is not typing the input.
class ProgressBar {
 public:
  static constexpr std::chrono::milliseconds kInterval{100};

  struct Counts {
    uint64_t done = 0;
    uint64_t failed = 0;
    // So far, unless `total_known`.
    uint64_t total = 0;
    bool total_known = false;
  };

  ProgressBar();

  // Draws at most once an interval, and not during the first.
  void Update(const Counts& counts);
  // Call it before anything else is written to the terminal.
  void Erase() { line_.Erase(); }

 private:
  using Clock = std::chrono::steady_clock;

  const bool enabled_;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_at_ = start_;
  StatusLine line_;
};

// Shows what one task is doing, if stderr is a terminal.
class TaskProgress {
 public:
  static constexpr std::chrono::milliseconds kInterval{250};

  explicit TaskProgress(Session& session);

  bool enabled() const { return enabled_; }
  // Asks the daemon. A failure is left for the call that waits to report.
  void Update(uint64_t id);

 private:
  Session& session_;
  const bool enabled_;
  StatusLine line_;
};

}  // namespace spool::cli

#endif  // SPOOL_CLIENT_CLI_PROGRESS_H_
