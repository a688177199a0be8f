// Reads what becomes tasks' inputs: stdin whole, stdin item by item, and files.

#ifndef SPOOL_CLIENT_CLI_ITEMS_H_
#define SPOOL_CLIENT_CLI_ITEMS_H_

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace spool::cli {

// All that `fd` has left, unless that is more than a task may be given. `name` is for messages.
absl::StatusOr<std::string> ReadInput(int fd, const std::string& name);
// The same for a regular file. Anything else is refused, without waiting on it.
absl::StatusOr<std::string> ReadInputFile(std::string_view path);

// The items that one read of stdin completed.
struct Items {
  // What the views point into.
  std::shared_ptr<const std::string> storage;
  // An item over the input limit is cut short, but stays over the limit.
  std::vector<std::string_view> views;
};

// Splits stdin into lines (LF or CRLF, after any byte order mark), or exactly at NULs.
class ItemReader {
 public:
  explicit ItemReader(bool nul_separated) : separator_(nul_separated ? '\0' : '\n') {}

  // Waits for at least one item, and for no more than that. Gives nothing at the end of stdin, or
  // once `stop` is requested.
  std::optional<Items> Next(const std::stop_token& stop);

 private:
  Items Split(std::string text);

  const char separator_;
  // The start of an item whose end has not come yet.
  std::string partial_;
  bool at_start_ = true;
  bool at_end_ = false;
};

}  // namespace spool::cli

#endif  // SPOOL_CLIENT_CLI_ITEMS_H_
