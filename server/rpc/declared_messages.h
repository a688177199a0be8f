// Reads the config file's pools and schedules as the CLI reads its options: into the contract's
// messages, and from there into the engine's terms.

#ifndef SPOOL_SERVER_RPC_DECLARED_MESSAGES_H_
#define SPOOL_SERVER_RPC_DECLARED_MESSAGES_H_

#include "absl/status/statusor.h"
#include "server/engine/declared.h"
#include "server/host/config_table.h"

namespace spool::server {

// An error names the line and the key.
absl::StatusOr<Declared> ToDeclared(const ConfigTables& pools, const ConfigTables& schedules);

}  // namespace spool::server

#endif  // SPOOL_SERVER_RPC_DECLARED_MESSAGES_H_
