#include "server/host/settings.h"

#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "server/engine/limits.h"
#include "server/status_macros.h"

namespace spool::server {

namespace {

struct Value {
  const std::string& text;
  const std::filesystem::path& base;
};

absl::Status Parse(Value value, bool& on) {
  if (absl::SimpleAtob(value.text, &on)) return absl::OkStatus();
  return absl::InvalidArgumentError("expected true or false");
}

absl::Status Parse(Value value, Duration& duration) {
  absl::Duration parsed;
  if (!absl::ParseDuration(value.text, &parsed) || parsed < absl::ZeroDuration() ||
      parsed > absl::FromChrono(std::chrono::seconds(kMaxDuration))) {
    return absl::InvalidArgumentError("expected a duration with its unit, as in 250ms, 8s or 2h");
  }
  duration = absl::ToChronoNanoseconds(parsed);
  return absl::OkStatus();
}

absl::Status Parse(Value value, spdlog::level::level_enum& level) {
  level = spdlog::level::from_str(absl::AsciiStrToLower(value.text));  // Unknown names give `off`.
  if (level <= spdlog::level::err) return absl::OkStatus();
  return absl::InvalidArgumentError("expected debug, info, warning or error");
}

absl::Status Parse(Value value, std::optional<Address>& address) {
  address.reset();
  if (value.text.empty()) return absl::OkStatus();
  SPOOL_ASSIGN_OR_RETURN(address, Address::Parse(value.text));
  return absl::OkStatus();
}

absl::Status Parse(Value value, std::filesystem::path& path) {
  path.clear();
  if (value.text.empty()) return absl::OkStatus();
  if (value.text == "~" || value.text.starts_with("~/")) {
    return absl::InvalidArgumentError("only a shell expands ~, so write the path out");
  }
  std::error_code error;
  path = std::filesystem::absolute(value.base / value.text, error);
  return error ? absl::InvalidArgumentError(error.message()) : absl::OkStatus();
}

absl::Status Parse(Value value, std::string& text) {
  text = std::string(absl::StripAsciiWhitespace(value.text));
  return absl::OkStatus();
}

template <typename Item>
absl::Status Parse(Value value, std::vector<Item>& list) {
  return value.text.empty() ? absl::OkStatus() : Parse(value, list.emplace_back());
}

}  // namespace

absl::Status Setting::Assign(const Given& given) const {
  const auto assign = [&]<typename Field>(Field* target) {
    *target = Field{};
    for (const std::string& text : given.values) {
      if (const absl::Status status = Parse({text, given.base}, *target); !status.ok()) {
        return absl::InvalidArgumentError(absl::StrCat(
            given.origin, ": \"", absl::Utf8SafeCHexEscape(text), "\": ", status.message()));
      }
    }
    return absl::OkStatus();
  };
  return std::visit(assign, field);
}

std::vector<Setting> SettingsOf(Options& options) {
  TcpOptions& tcp = options.tcp;
  return {
      {"data-dir", &options.data_dir, "DIR",
       "Holds the socket, the journal and generated credentials\n"
       "(default: $XDG_STATE_HOME/spool, else ~/.local/state/spool)"},
      {"listen", &tcp.listen, "HOST:PORT", "Also serve on TCP, with TLS and a bearer token"},
      {"plaintext", &tcp.plaintext, "", "Serve TCP without TLS; the token is still needed"},
      {"token-file", &tcp.token_file, "FILE",
       "The token for TCP (default: $SPOOL_TOKEN, else generated)"},
      {"tls-cert", &tcp.tls_cert, "FILE", "A PEM certificate chain (default: generated)"},
      {"tls-key", &tcp.tls_key, "FILE", "The PEM private key of --tls-cert"},
      {"tls-name", &tcp.tls_names, "NAME",
       "Another name or IP address for the generated certificate; repeats", ','},
      {"metrics", &options.metrics, "HOST:PORT", "Serve /metrics, /healthz and /readyz over HTTP"},
      {"plugin-dir", &options.plugin_dirs, "DIR",
       "Load these plugins as well as the bundled ones; repeats", ':'},
      {"plugin-timeout", &options.plugin_timeout, "DURATION",
       "Refuse a plugin that takes longer than this to load (default: 30s)"},
      {"allow-command", &options.allowed_commands, "PATH",
       "Let the `command` task run this program; repeats (default: none)", ':'},
      {"command-dir", &options.command_dir, "DIR", "Where commands run (default: /)"},
      {"pass-env", &options.passed_variables, "NAME",
       "Give commands and worker processes this variable too; repeats", ','},
      {"drain-timeout", &options.drain_timeout, "DURATION",
       "How long running tasks may go on after SIGTERM (default: 8s)"},
      {"log-level", &options.log_level, "LEVEL", "debug, info, warning or error (default: info)"},
  };
}

}  // namespace spool::server
