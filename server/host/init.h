#ifndef SPOOL_SERVER_HOST_INIT_H_
#define SPOOL_SERVER_HOST_INIT_H_

namespace spool::server {

// As process 1 of a container this forks, and returns in the child. The parent stays as the init:
// it reaps orphans, passes signals on, and exits as the child does. A daemon that reaped for itself
// would take exit statuses that its plugins are waiting for.
//
// Anywhere else it does nothing. Call it before any thread starts.
void LeaveInitBehind();

}  // namespace spool::server

#endif  // SPOOL_SERVER_HOST_INIT_H_
