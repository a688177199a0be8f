#include "server/host/logging.h"

#include "spdlog/sinks/stdout_color_sinks.h"
#include "spdlog/spdlog.h"

namespace spool::server {

void StartLogging(spdlog::level::level_enum level) {
  spdlog::set_default_logger(spdlog::stderr_color_mt("spoold"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%-7l%$ %v", spdlog::pattern_time_type::utc);
  spdlog::set_level(level);
}

}  // namespace spool::server
