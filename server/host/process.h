// What belongs to the process as a whole: its signals, its descriptors and its end.

#ifndef SPOOL_SERVER_HOST_PROCESS_H_
#define SPOOL_SERVER_HOST_PROCESS_H_

#include <chrono>

namespace spool::server {

// From here on SIGTERM and SIGINT are requests to stop, and SIGHUP, SIGPIPE and SIGXFSZ do nothing.
void CatchSignals();

// Each takes one request to stop: the first waits for it, the second says whether there was one.
void AwaitStopRequest();
bool TakeStopRequest();

// If the process is still there after `limit`, it exits with status 0 and runs no destructor.
void ExitWithin(std::chrono::seconds limit);

// Allows as many descriptors, and so connections, as the hard limit does.
void RaiseDescriptorLimit();

}  // namespace spool::server

#endif  // SPOOL_SERVER_HOST_PROCESS_H_
