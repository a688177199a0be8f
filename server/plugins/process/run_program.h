#ifndef SPOOL_SERVER_PLUGINS_PROCESS_RUN_PROGRAM_H_
#define SPOOL_SERVER_PLUGINS_PROCESS_RUN_PROGRAM_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "server/engine/task_type.h"

namespace spool::server {

struct ProgramOutcome {
  Verdict verdict = Verdict::kSucceeded;
  std::string error;
};

// The host's run_program: runs `words[0]`, if it is allowed, with the other words as its arguments,
// and returns when neither it nor anything that it started is left. `read` gets its stdout, piece
// by piece, and ends it by returning false.
ProgramOutcome RunProgram(std::vector<std::string_view> words, const Invocation& invocation,
                          absl::FunctionRef<bool(std::string_view)> read);

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PROCESS_RUN_PROGRAM_H_
