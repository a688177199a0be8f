#ifndef SPOOL_CLIENT_CPP_STATUS_H_
#define SPOOL_CLIENT_CPP_STATUS_H_

#include <string>

#include "absl/status/status.h"
#include "spool/v1/refusal.pb.h"

namespace spool::client::internal {

// A status for which `ReasonOf` gives `reason`.
absl::Status Refused(absl::StatusCode code, v1::Reason reason, const std::string& message);

}  // namespace spool::client::internal

#endif  // SPOOL_CLIENT_CPP_STATUS_H_
