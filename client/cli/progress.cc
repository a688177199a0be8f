#include "client/cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <string>
#include <utility>

#include "absl/strings/str_format.h"

namespace spool::cli {
namespace {

constexpr char kClearLine[] = "\r\x1b[K";
constexpr uint64_t kBarWidth = 30;

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar() : enabled_(isatty(STDERR_FILENO) != 0 && isatty(STDIN_FILENO) == 0) {}

void ProgressBar::Update(const Counts& counts) {
  if (!enabled_) return;
  const Clock::time_point now = Clock::now();
  if (now - drawn_at_ < kInterval) return;
  drawn_at_ = now;

  const uint64_t total = std::max(counts.total, counts.done);
  std::string bar(total == 0 ? 0 : kBarWidth * counts.done / total, '#');
  bar.resize(kBarWidth, '.');
  const double rate =
      static_cast<double>(counts.done) / std::chrono::duration<double>(now - start_).count();
  std::string line = absl::StrFormat("[%s] %d/%d%s  %.*f/s", bar, counts.done, total,
                                     counts.total_known ? "" : "+", rate < 10 ? 1 : 0, rate);
  if (counts.total_known && counts.done > 0) {
    absl::StrAppendFormat(&line, "  %.0fs left", static_cast<double>(total - counts.done) / rate);
  }
  if (counts.failed > 0) absl::StrAppendFormat(&line, "  %d failed", counts.failed);
  // A line that wrapped could not be erased.
  std::cerr << kClearLine + line.substr(0, TerminalWidth() - 1);
  visible_ = true;
}

void ProgressBar::Erase() {
  if (std::exchange(visible_, false)) std::cerr << kClearLine;
}

}  // namespace spool::cli
