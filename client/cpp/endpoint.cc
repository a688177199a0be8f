#include "client/cpp/endpoint.h"

#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace spool::client {
namespace internal {
namespace {

// Credentials are this, the token, the CA and the server's name, in base64url, joined by dots.
constexpr char kCredentialsVersion[] = "spool1";
constexpr char kUnixScheme[] = "unix:";

std::string OrEnvironment(const std::string& given, const char* variable) {
  const char* value = std::getenv(variable);
  return given.empty() && value != nullptr ? value : given;
}

std::filesystem::path DataDir() {
  if (std::string dir = OrEnvironment("", "SPOOL_DATA_DIR"); !dir.empty()) return dir;
  if (std::string dir = OrEnvironment("", "XDG_STATE_HOME"); !dir.empty()) return dir + "/spool";
  return OrEnvironment("", "HOME") + "/.local/state/spool";
}

absl::Status ReadFile(const char* what, const std::string& path, std::string& contents) {
  errno = 0;
  std::ifstream file(path);
  std::ostringstream text;
  if (!file || !(text << file.rdbuf())) {
    const std::string cause = errno != 0 ? std::generic_category().message(errno) : "it is empty";
    return absl::InvalidArgumentError(
        absl::StrCat("cannot read the ", what, " ", path, ": ", cause));
  }
  contents = text.str();
  return absl::OkStatus();
}

absl::StatusOr<Credentials> DecodeCredentials(const std::string& line) {
  Credentials decoded;
  if (line.empty()) return decoded;
  const std::vector<std::string> parts = absl::StrSplit(absl::StripAsciiWhitespace(line), '.');
  if (parts.size() != 4 || parts[0] != kCredentialsVersion ||
      !absl::WebSafeBase64Unescape(parts[1], &decoded.token) ||
      !absl::WebSafeBase64Unescape(parts[2], &decoded.ca_pem) ||
      !absl::WebSafeBase64Unescape(parts[3], &decoded.server_name)) {
    return absl::InvalidArgumentError(
        "the credentials (SPOOL_CREDENTIALS) are damaged or cut short; copy the whole line that "
        "`spool credentials` prints on the daemon's machine");
  }
  return decoded;
}

// Replaces the parts of `credentials` that the options or the environment give by themselves.
absl::Status Override(const ConnectOptions& options, Credentials& credentials) {
  const std::string token =
      options.token_file.empty() ? OrEnvironment(options.token, "SPOOL_TOKEN") : options.token;
  const std::string token_file = OrEnvironment(options.token_file, "SPOOL_TOKEN_FILE");
  absl::Status status;
  if (!token.empty()) {
    credentials.token = token;
  } else if (!token_file.empty()) {
    status = ReadFile("token file", token_file, credentials.token);
  }
  absl::StripAsciiWhitespace(&credentials.token);
  if (!std::ranges::all_of(credentials.token, absl::ascii_isprint)) {
    return absl::InvalidArgumentError("the token must be one line of printable ASCII");
  }
  if (const std::string ca_file = OrEnvironment(options.ca_file, "SPOOL_CA"); !ca_file.empty()) {
    status.Update(ReadFile("CA file", ca_file, credentials.ca_pem));
    credentials.server_name.clear();
  }
  return status;
}

Endpoint UnixEndpoint(const std::string& address) {
  Endpoint endpoint{.address = address};
  std::filesystem::path path = address.substr(address.find(':') + 1);
  if (path.native().size() >= sizeof(sockaddr_un::sun_path)) {
    if (DIR* directory = opendir(path.parent_path().c_str())) {
      endpoint.directory.reset(directory, closedir);
      path = absl::StrCat("/proc/self/fd/", dirfd(directory)) / path.filename();
    }
  }
  // gRPC reads its target as a URI.
  endpoint.target =
      kUnixScheme + absl::StrReplaceAll(path.native(), {{"%", "%25"}, {"?", "%3F"}, {"#", "%23"}});
  return endpoint;
}

bool HasPort(const std::string& address) {
  const size_t colon = address.rfind(':');
  int port = 0;
  return colon != std::string::npos && colon > 0 && address.find('/') == std::string::npos &&
         absl::SimpleAtoi(address.substr(colon + 1), &port) && port > 0 && port <= 65535;
}

}  // namespace

absl::StatusOr<Endpoint> ResolveEndpoint(const ConnectOptions& options) {
  std::string address = OrEnvironment(options.address, "SPOOL_ADDR");
  if (address.empty()) address = kUnixScheme + (DataDir() / "spool.sock").string();
  if (address.starts_with(kUnixScheme)) return UnixEndpoint(address);
  if (!HasPort(address)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the address '", address, "' is neither unix:PATH nor HOST:PORT"));
  }
  auto credentials = DecodeCredentials(OrEnvironment(options.credentials, "SPOOL_CREDENTIALS"));
  if (!credentials.ok()) return credentials.status();
  if (absl::Status status = Override(options, *credentials); !status.ok()) return status;
  return Endpoint{.address = address,
                  .target = "dns:///" + address,
                  .tls = !options.plaintext,
                  .credentials = *std::move(credentials)};
}

}  // namespace internal

absl::StatusOr<std::string> LocalCredentials(const ConnectOptions& options) {
  const std::filesystem::path dir = internal::DataDir();
  internal::Credentials credentials;
  // A generated CA signs for one daemon only, and always for localhost, so expecting that name
  // identifies the daemon by whichever address it is reached.
  if (internal::ReadFile("CA file", dir / "tls/ca.pem", credentials.ca_pem).ok()) {
    credentials.server_name = "localhost";
  }
  if (absl::Status status = internal::Override(options, credentials); !status.ok()) return status;
  if (credentials.token.empty()) {
    const absl::Status status = internal::ReadFile("token file", dir / "token", credentials.token);
    if (!status.ok()) {
      return absl::FailedPreconditionError(
          absl::StrCat(status.message(),
                       "; start spoold with --listen, and run this as its user on its machine, ",
                       "with SPOOL_DATA_DIR set if it was given a data directory"));
    }
    absl::StripAsciiWhitespace(&credentials.token);
  }
  return absl::StrCat(internal::kCredentialsVersion, ".",
                      absl::WebSafeBase64Escape(credentials.token), ".",
                      absl::WebSafeBase64Escape(credentials.ca_pem), ".",
                      absl::WebSafeBase64Escape(credentials.server_name));
}

}  // namespace spool::client
