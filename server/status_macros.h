// Early returns for functions that return absl::Status or absl::StatusOr.

#ifndef SPOOL_SERVER_STATUS_MACROS_H_
#define SPOOL_SERVER_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define SPOOL_RETURN_IF_ERROR(status)                                                  \
  do {                                                                                 \
    if (absl::Status spool_status = (status); !spool_status.ok()) return spool_status; \
  } while (false)

// SPOOL_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
#define SPOOL_ASSIGN_OR_RETURN(target, status_or) \
  SPOOL_ASSIGN_THROUGH(SPOOL_LINE_NAME(__LINE__), target, status_or)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define SPOOL_ASSIGN_THROUGH(temporary, target, status_or) \
  auto temporary = (status_or);                            \
  if (!temporary.ok()) return temporary.status();          \
  target = *std::move(temporary)
// NOLINTEND(bugprone-macro-parentheses)

#define SPOOL_LINE_NAME(line) SPOOL_PASTED_NAME(line)
#define SPOOL_PASTED_NAME(line) spool_result_##line

#endif  // SPOOL_SERVER_STATUS_MACROS_H_
