#ifndef SPOOL_SERVER_ENGINE_JANITOR_H_
#define SPOOL_SERVER_ENGINE_JANITOR_H_

#include "server/engine/pool_registry.h"

namespace spool::server {

// Once a second until the engine stops: forgets tasks whose retention has ended, gives their space
// back, and destroys retired pools. Its commits also carry the writes that were only posted.
void StartJanitor(PoolRegistry& pools);

}  // namespace spool::server

#endif  // SPOOL_SERVER_ENGINE_JANITOR_H_
