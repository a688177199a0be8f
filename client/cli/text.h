#ifndef SPOOL_CLIENT_CLI_TEXT_H_
#define SPOOL_CLIENT_CLI_TEXT_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace spool::cli {

// `bytes` as one line that cannot steer a terminal: control characters, and bytes that are not
// UTF-8, become escapes. Past `limit` characters the rest is "...".
std::string Printable(std::string_view bytes, size_t limit = SIZE_MAX);

// Characters in valid UTF-8.
size_t Width(std::string_view text);

// As in "64MiB".
std::string FormatSize(uint64_t bytes);

}  // namespace spool::cli

#endif  // SPOOL_CLIENT_CLI_TEXT_H_
