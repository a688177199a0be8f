#ifndef SPOOL_CORE_SRC_REPORT_H_
#define SPOOL_CORE_SRC_REPORT_H_

#include <exception>
#include <string_view>

namespace spool::internal {

// Writes "spool: uncaught exception in <where>: <what>" to stderr.
void ReportUncaught(std::string_view where, const std::exception_ptr& error);

// Calls `function`, whose exceptions nobody is there to catch.
template <typename F>
void CallAndReport(std::string_view where, F&& function) {
  try {
    if constexpr (requires { function.Run(); }) {
      function.Run();  // A Task, which is no part of the task that this thread may be running.
    } else {
      function();
    }
  } catch (...) {
    ReportUncaught(where, std::current_exception());
  }
}

}  // namespace spool::internal

#endif  // SPOOL_CORE_SRC_REPORT_H_
