#include "core/src/report.h"

#include <algorithm>
#include <cstdio>
#include <string>

namespace spool::internal {

void ReportUncaught(std::string_view where, const std::exception_ptr& error) {
  std::string line = "spool: uncaught exception in " + std::string(where) + ": ";
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& exception) {
    line += exception.what();
  } catch (...) {
    line += "(not a std::exception)";
  }
  // The text is the task's, and must not forge a line or steer a terminal.
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  std::fprintf(stderr, "%s\n", line.c_str());
}

}  // namespace spool::internal
