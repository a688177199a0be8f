#include "server/host/address.h"

#include <netdb.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "server/unique_fd.h"

namespace spool::server {

namespace {

// Returns errno, or 0.
int TryToBind(const addrinfo& candidate) {
  const UniqueFd probe(socket(candidate.ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;  // As for the listeners, a predecessor's closed connections are no obstacle.
  const bool bound = probe &&
                     setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
                     bind(probe.get(), candidate.ai_addr, candidate.ai_addrlen) == 0;
  return bound ? 0 : errno;
}

}  // namespace

absl::StatusOr<Address> Address::Parse(const std::string& text) {
  const size_t colon = text.rfind(':');
  uint32_t port = 0;
  if (colon == std::string::npos || !absl::SimpleAtoi(text.substr(colon + 1), &port) ||
      port > UINT16_MAX) {
    return absl::InvalidArgumentError(
        "expected HOST:PORT with a port up to 65535, as in 127.0.0.1:7070");
  }
  std::string host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) {
    host = host.substr(1, host.size() - 2);
  } else if (absl::StrContains(host, ':')) {
    return absl::InvalidArgumentError(
        "expected HOST:PORT with no scheme, and brackets around IPv6, as in [::1]:7070");
  }
  return Address{.host = host.empty() ? "0.0.0.0" : host, .port = static_cast<uint16_t>(port)};
}

std::string Address::ToString() const {
  return absl::StrContains(host, ':') ? absl::StrCat("[", host, "]:", port)
                                      : absl::StrCat(host, ":", port);
}

absl::Status CheckAvailable(const Address& address) {
  const auto refusal = [&](const std::string& reason) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", address.ToString(), ": ", reason));
  };
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(address.host.c_str(), absl::StrCat(address.port).c_str(), &hints, &found)) {
    return refusal(gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> candidates(found, freeaddrinfo);

  // Not all need work: localhost has an IPv6 address even where IPv6 is off.
  bool usable = false;
  int error = 0;
  for (const addrinfo* candidate = found; candidate != nullptr; candidate = candidate->ai_next) {
    error = TryToBind(*candidate);
    if (error == EADDRINUSE) {
      return refusal("the address is already in use: stop what holds it, or choose another port");
    }
    usable |= error == 0;
  }
  return usable ? absl::OkStatus() : refusal(std::generic_category().message(error));
}

}  // namespace spool::server
