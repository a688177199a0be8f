// What belongs to the process as a whole: its signals, its descriptors and its end.

#ifndef SPOOL_SERVER_HOST_PROCESS_H_
#define SPOOL_SERVER_HOST_PROCESS_H_

#include <chrono>
#include <functional>

namespace spool::server {

// From here on SIGTERM and SIGINT are requests to stop, SIGHUP is one to reload, and SIGPIPE and
// SIGXFSZ do nothing.
void CatchSignals();

// Each takes one request to stop. The first waits for it, and calls `reload` for each SIGHUP until
// then. The second says whether there was one.
void AwaitStopRequest(const std::function<void()>& reload);
bool TakeStopRequest();

// If the process is still there after `limit`, it exits with status 0 and runs no destructor.
void ExitWithin(std::chrono::seconds limit);

// Allows as many descriptors, and so connections, as the hard limit does.
void RaiseDescriptorLimit();

}  // namespace spool::server

#endif  // SPOOL_SERVER_HOST_PROCESS_H_
