#ifndef SPOOL_CLIENT_CLI_PROGRESS_H_
#define SPOOL_CLIENT_CLI_PROGRESS_H_

#include <chrono>
#include <cstdint>

namespace spool::cli {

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
  ~ProgressBar() { Erase(); }

  // Draws at most once an interval, and not during the first.
  void Update(const Counts& counts);
  // Call it before anything else is written to the terminal.
  void Erase();

 private:
  using Clock = std::chrono::steady_clock;

  const bool enabled_;
  const Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_at_ = start_;
  bool visible_ = false;
};

}  // namespace spool::cli

#endif  // SPOOL_CLIENT_CLI_PROGRESS_H_
