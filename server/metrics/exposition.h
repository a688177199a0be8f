// The daemon's figures in Prometheus's text format.

#ifndef SPOOL_SERVER_METRICS_EXPOSITION_H_
#define SPOOL_SERVER_METRICS_EXPOSITION_H_

#include <string>
#include <vector>

#include "server/engine/pool_info.h"

namespace spool::server {

// Shows names and counts, never inputs, results or errors: anyone may read it.
std::string RenderMetrics(const std::vector<PoolInfo>& pools);

}  // namespace spool::server

#endif  // SPOOL_SERVER_METRICS_EXPOSITION_H_
