// A TCP address to listen on.

#ifndef SPOOL_SERVER_HOST_ADDRESS_H_
#define SPOOL_SERVER_HOST_ADDRESS_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"

namespace spool::server {

struct Address {
  // Takes "HOST:PORT", "[IPV6]:PORT", or ":PORT" for every interface.
  static absl::StatusOr<Address> Parse(const std::string& text);

  std::string ToString() const;
  bool IsWildcard() const { return host == "0.0.0.0" || host == "::"; }

  std::string host;   // Without brackets.
  uint16_t port = 0;  // 0 lets the kernel choose.
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_HOST_ADDRESS_H_
