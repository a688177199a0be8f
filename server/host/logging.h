// The daemon's log.

#ifndef SPOOL_SERVER_HOST_LOGGING_H_
#define SPOOL_SERVER_HOST_LOGGING_H_

#include "spdlog/common.h"

namespace spool::server {

// Sends spdlog's default logger to stderr, a line for each entry, with times in UTC.
void StartLogging(spdlog::level::level_enum level);

}  // namespace spool::server

#endif  // SPOOL_SERVER_HOST_LOGGING_H_
