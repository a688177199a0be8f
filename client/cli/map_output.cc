#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "client/cli/map.h"
#include "client/cli/output.h"
#include "client/cli/text.h"
#include "spool/admin.h"

namespace spool::cli {
namespace {

constexpr size_t kFlushBytes = size_t{64} << 10;
constexpr size_t kItemShown = 200;

bool IsItemsOwn(client::TaskFuture& future, const absl::Status& status) {
  switch (client::ReasonOf(status)) {
    case v1::REASON_POOL_FULL:
    case v1::REASON_TOO_LARGE:
    case v1::REASON_REQUEST_ID_REUSED:
    case v1::REASON_NO_THREAD:
      return true;
    default:
      return !client::IsUnreachable(status) &&
             future.Outcome().state() != v1::TASK_STATE_UNSPECIFIED;
  }
}

void WriteFile(const std::string& path, std::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  file << contents;
  file.close();
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot write " + path);
}

}  // namespace

MapOutput::MapOutput(const MapArguments& arguments, bool json, ProgressBar& progress)
    : arguments_(arguments),
      json_(json),
      to_terminal_(isatty(STDOUT_FILENO) != 0),
      progress_(progress) {
  if (!arguments.out_dir.empty()) std::filesystem::create_directories(arguments.out_dir);
}

void MapOutput::Add(MapItem& item) {
  absl::StatusOr<std::string_view> result = std::string_view();
  if (item.future) {
    result = item.future->Get();
    if (!result.ok() && !IsItemsOwn(*item.future, result.status())) {
      Flush();
      throw Failure(result.status());
    }
  } else if (!item.status.ok()) {
    result = item.status;
  }
  ++done_;

  absl::Status status = result.status();
  if (json_ && (item.future || !status.ok())) {
    AddJson(item, result);
  } else if (item.future && status.ok()) {
    status = AddLine(item, *result);
  }
  lines_ += '\n';

  if (!status.ok()) {
    ++failed_;
    Flush();
    progress_.Erase();
    Tell(absl::StrCat(arguments_.nul_separated ? "item " : "line ", done_, " (",
                      Printable(item.text, kItemShown), "): ", status.message()));
  } else if (item.future) {
    unreleased_bytes_ += result->size();
    unreleased_.push_back(*std::move(item.future));
  }
  if (lines_.size() >= kFlushBytes || unreleased_bytes_ >= kFlushBytes) Flush();
}

void MapOutput::Flush() {
  if (to_terminal_ && !lines_.empty()) progress_.Erase();
  Print(lines_);
  lines_.clear();
  for (client::TaskFuture& future : unreleased_) future.Release();
  unreleased_.clear();
  unreleased_bytes_ = 0;
}

absl::Status MapOutput::AddLine(MapItem& item, std::string_view result) {
  std::string stand_in;
  if (arguments_.task.options.detach) {
    result = stand_in = std::to_string(*item.future->Id());
  } else if (!arguments_.out_dir.empty()) {
    stand_in = std::filesystem::path(arguments_.out_dir) / std::to_string(done_);
    WriteFile(stand_in, result);
    result = stand_in;
  }
  if (result.ends_with('\n')) result.remove_suffix(1);
  if (result.find('\n') != std::string_view::npos) {
    return absl::OutOfRangeError(absl::StrCat("the result of task ", *item.future->Id(),
                                              " has several lines; use --json or --out-dir"));
  }
  if (arguments_.with_input) {
    const bool one_line = item.text.find('\n') == std::string_view::npos;
    lines_.append(one_line ? item.text : std::string_view(Printable(item.text))) += '\t';
  }
  lines_ += result;
  return absl::OkStatus();
}

void MapOutput::AddJson(MapItem& item, const absl::StatusOr<std::string_view>& result) {
  v1::Task task;
  if (item.future) {
    task = item.future->Outcome();
  } else {
    task.set_error(std::string(result.status().message()));
  }
  if (task.state() == v1::TASK_STATE_SUCCEEDED && !result.ok()) {
    task.set_error(std::string(result.status().message()));
  } else if (task.state() == v1::TASK_STATE_SUCCEEDED && !arguments_.task.options.no_result) {
    task.set_output(std::string(*result));
    task.set_output_size(result->size());
    task.set_output_state(v1::OUTPUT_STATE_INLINE);
  }
  if (arguments_.with_input) task.set_input(std::string(item.text));
  lines_ += ToJson(task);
}

}  // namespace spool::cli
