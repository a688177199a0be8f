// Makes the bytes that plugins give as messages, names and descriptions safe to pass on.

#ifndef SPOOL_SERVER_PLUGINS_PLUGIN_TEXT_H_
#define SPOOL_SERVER_PLUGINS_PLUGIN_TEXT_H_

#include <string>
#include <string_view>

#include "server/engine/limits.h"

namespace spool::server {

inline constexpr size_t kMaxProgressBytes = 256;

// Fit for a Protobuf string: each byte that is not part of valid UTF-8 becomes "\xNN", and text
// that would pass `limit` bytes is cut between characters and ends in "...".
std::string ToUtf8(std::string_view bytes, size_t limit = kMaxErrorBytes);

// Likewise, with control characters escaped too, so that it cannot forge a line or steer a
// terminal.
std::string ToLogText(std::string_view bytes);

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PLUGIN_TEXT_H_
