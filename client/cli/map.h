// `spool map`: one thread reads stdin and submits, while the main thread prints results in order.

#ifndef SPOOL_CLIENT_CLI_MAP_H_
#define SPOOL_CLIENT_CLI_MAP_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "client/cli/commands.h"
#include "client/cli/progress.h"
#include "spool/client.h"

namespace spool::cli {

struct MapArguments {
  TaskArguments task;
  bool files = false;
  bool nul_separated = false;
  bool with_input = false;
  std::string out_dir;
  // For the `command` task: its input, in which {} stands for the item.
  std::string command;
};

// One item of stdin.
struct MapItem {
  std::string_view text;
  // None for an item that could not be submitted, and for a blank line among paths.
  std::optional<client::TaskFuture> future;
  absl::Status status;
};

// Prints one line for each item, and names on stderr those that fail.
class MapOutput {
 public:
  MapOutput(const MapArguments& arguments, bool json, ProgressBar& progress);

  // Takes the next item, whose future has completed. Throws if the failure is not the item's own,
  // so that every later one would meet it too.
  void Add(MapItem& item);
  // Writes the lines so far, and only then lets the daemon drop their results.
  void Flush();

  uint64_t done() const { return done_; }
  uint64_t failed() const { return failed_; }

 private:
  absl::Status AddLine(MapItem& item, std::string_view result);
  void AddJson(MapItem& item, const absl::StatusOr<std::string_view>& result);

  const MapArguments& arguments_;
  const bool json_;
  const bool to_terminal_;
  ProgressBar& progress_;
  std::string lines_;
  std::vector<client::TaskFuture> unreleased_;
  size_t unreleased_bytes_ = 0;
  uint64_t done_ = 0;
  uint64_t failed_ = 0;
};

}  // namespace spool::cli

#endif  // SPOOL_CLIENT_CLI_MAP_H_
