#include "server/host/sockets.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <memory>
#include <set>
#include <string>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/host/files.h"
#include "spdlog/spdlog.h"

namespace spool::server {

namespace {

constexpr char kDraftName[] = "spool.sock.new";
constexpr std::chrono::milliseconds kRetryInterval(50);

bool Enable(const UniqueFd& socket, int level, int option) {
  const int on = 1;
  return setsockopt(socket.get(), level, option, &on, sizeof on) == 0;
}

// Listens at `port`, and sets it if it was 0. Returns errno, or 0.
int Listen(const UniqueFd& socket, const addrinfo& where, uint16_t& port) {
  const bool ipv6 = where.ai_family == AF_INET6;
  in_port_t& port_field = ipv6 ? reinterpret_cast<sockaddr_in6*>(where.ai_addr)->sin6_port
                               : reinterpret_cast<sockaddr_in*>(where.ai_addr)->sin_port;
  port_field = htons(port);
  socklen_t length = where.ai_addrlen;
  // SO_REUSEADDR disregards a predecessor's closed connections. Connections inherit TCP_NODELAY.
  if (!socket || !Enable(socket, SOL_SOCKET, SO_REUSEADDR) ||
      !Enable(socket, IPPROTO_TCP, TCP_NODELAY) ||
      (ipv6 && !Enable(socket, IPPROTO_IPV6, IPV6_V6ONLY)) ||
      bind(socket.get(), where.ai_addr, length) != 0 || listen(socket.get(), SOMAXCONN) != 0 ||
      getsockname(socket.get(), where.ai_addr, &length) != 0) {
    return errno;
  }
  port = ntohs(port_field);
  return 0;
}

}  // namespace

absl::StatusOr<TcpPort> ListenOnTcp(const Address& address) {
  const auto refusal = [&](const std::string& reason) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", address.ToString(), ": ", reason));
  };
  const addrinfo hints{.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  const char* host = address.IsWildcard() ? nullptr : address.host.c_str();
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host, "0", &hints, &found)) return refusal(gai_strerror(error));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);

  TcpPort port{.address = address};
  std::set<std::string> seen;  // /etc/hosts may give an address twice.
  int error = 0;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    if (!seen.emplace(reinterpret_cast<const char*>(each->ai_addr), each->ai_addrlen).second)
      continue;
    UniqueFd listener(socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    error = Listen(listener, *each, port.address.port);
    if (error == EADDRINUSE) {
      return refusal("the address is already in use: stop what holds it, or choose another port");
    }
    if (error == 0) port.sockets.push_back(std::move(listener));
  }
  // Not all need work: localhost has an IPv6 address even where IPv6 is off.
  if (port.sockets.empty()) return refusal(std::generic_category().message(error));
  return port;
}

absl::StatusOr<UniqueFd> ListenOnUnixSocket(const std::filesystem::path& path) {
  const UniqueFd directory(open(path.parent_path().c_str(), O_PATH | O_CLOEXEC));
  if (!directory) return FileError("open", path.parent_path());
  // By way of /proc, any directory fits the 108 bytes of a sockaddr_un.
  const std::string draft = absl::StrCat("/proc/self/fd/", directory.get(), "/", kDraftName);
  sockaddr_un address{.sun_family = AF_UNIX};
  draft.copy(address.sun_path, sizeof address.sun_path - 1);
  unlink(draft.c_str());

  // Nobody can connect before listen().
  UniqueFd listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!listener ||
      bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      chmod(draft.c_str(), S_IRUSR | S_IWUSR) != 0 || listen(listener.get(), SOMAXCONN) != 0 ||
      rename(draft.c_str(), path.c_str()) != 0) {
    return FileError("create the socket", path);
  }
  return listener;
}

Acceptor::Acceptor(UniqueFd socket, Handler handler)
    : socket_(std::move(socket)),
      handler_(std::move(handler)),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void Acceptor::Run(const std::stop_token& stop) const {
  const std::stop_callback wake(stop, [this] { shutdown(socket_.get(), SHUT_RDWR); });
  bool failing = false;
  while (!stop.stop_requested()) {
    const int connection = accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    const int error = errno;
    if (connection >= 0) {
      failing = false;
      handler_(connection);
    } else if (error != EINTR && error != ECONNABORTED && !stop.stop_requested()) {
      if (!std::exchange(failing, true)) {
        spdlog::warn("new connections have to wait: {}", std::generic_category().message(error));
      }
      std::this_thread::sleep_for(kRetryInterval);
    }
  }
}

}  // namespace spool::server
