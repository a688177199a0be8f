#include "client/cli/progress.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/text.h"
#include "client/cli/values.h"
#include "spool/admin.h"

namespace spool::cli {
namespace {

constexpr char kClearLine[] = "\r\x1b[K";
constexpr char kNoWrap[] = "\x1b[?7l";
constexpr char kWrap[] = "\x1b[?7h";
constexpr uint64_t kBarWidth = 30;

std::string Bar(uint64_t done, uint64_t total) {
  const double share =
      static_cast<double>(done) / static_cast<double>(std::max({total, done, 1UL}));
  std::string bar(static_cast<size_t>(kBarWidth * share), '#');
  bar.resize(kBarWidth, '.');
  return "[" + bar + "]";
}

}  // namespace

std::string FormatProgress(const v1::Progress& progress) {
  std::string text = absl::StrCat(progress.done());
  if (progress.total() > 0) absl::StrAppend(&text, "/", progress.total());
  return progress.message().empty() ? text : text + " " + progress.message();
}

void StatusLine::Draw(const std::string& text) {
  // The terminal cuts the line while it is drawn: one that wrapped could not be erased.
  std::cerr << kClearLine + (kNoWrap + Printable(text)) + kWrap;
  visible_ = true;
}

void StatusLine::Erase() {
  if (std::exchange(visible_, false)) std::cerr << kClearLine;
}

ProgressBar::ProgressBar() : enabled_(isatty(STDERR_FILENO) != 0 && isatty(STDIN_FILENO) == 0) {}

void ProgressBar::Update(const Counts& counts) {
  if (!enabled_) return;
  const Clock::time_point now = Clock::now();
  if (now - drawn_at_ < kInterval) return;
  drawn_at_ = now;

  const uint64_t total = std::max(counts.total, counts.done);
  const double rate =
      static_cast<double>(counts.done) / std::chrono::duration<double>(now - start_).count();
  std::string line = absl::StrFormat("%s %d/%d%s  %.*f/s", Bar(counts.done, total), counts.done,
                                     total, counts.total_known ? "" : "+", rate < 10 ? 1 : 0, rate);
  if (counts.total_known && counts.done > 0) {
    absl::StrAppendFormat(&line, "  %.0fs left", static_cast<double>(total - counts.done) / rate);
  }
  if (counts.failed > 0) absl::StrAppendFormat(&line, "  %d failed", counts.failed);
  line_.Draw(line);
}

TaskProgress::TaskProgress(Session& session)
    : session_(session), enabled_(isatty(STDERR_FILENO) != 0) {}

void TaskProgress::Update(uint64_t id) {
  if (!enabled_) return;
  v1::GetTaskRequest request;
  request.set_id(id);
  const auto answer = session_.Admin().GetTask(request);
  if (!answer.ok()) return;
  const v1::Task& task = answer->task();
  std::string line =
      absl::StrCat("task ", id, " ", FormatEnum(v1::TaskState_descriptor(), task.state()));
  if (task.state() == v1::TASK_STATE_RUNNING && task.attempts() > 1) {
    absl::StrAppend(&line, ", attempt ", task.attempts());
  }
  if (task.overdue()) line += ", asked to stop";
  if (!task.waiting_for().empty()) line += ": " + task.waiting_for();
  if (const v1::Progress& progress = task.progress(); task.has_progress()) {
    if (progress.total() > 0) line += " " + Bar(progress.done(), progress.total());
    line += " " + FormatProgress(progress);
  }
  line_.Draw(line);
}

}  // namespace spool::cli
