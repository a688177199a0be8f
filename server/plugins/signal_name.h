#ifndef SPOOL_SERVER_PLUGINS_SIGNAL_NAME_H_
#define SPOOL_SERVER_PLUGINS_SIGNAL_NAME_H_

#include <cstring>
#include <string>

#include "absl/strings/str_cat.h"

namespace spool::server {

// As in "SIGSEGV (Segmentation fault)".
inline std::string SignalName(int signal) {
  const char* name = sigabbrev_np(signal);
  if (name == nullptr) return absl::StrCat("signal ", signal);
  return absl::StrCat("SIG", name, " (", sigdescr_np(signal), ")");
}

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_SIGNAL_NAME_H_
