// What the operator asks of the daemon. docs/daemon.md describes each setting.

#ifndef SPOOL_SERVER_HOST_OPTIONS_H_
#define SPOOL_SERVER_HOST_OPTIONS_H_

#include <chrono>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "server/host/address.h"
#include "spdlog/common.h"
#include "spool/duration.h"

namespace spool::server {

// An empty token, path or list stands for one that was not given.
struct TcpOptions {
  std::optional<Address> listen;
  bool plaintext = false;
  std::string token;  // From SPOOL_TOKEN. Counts only without a token_file.
  std::filesystem::path token_file;
  std::filesystem::path tls_cert;
  std::filesystem::path tls_key;
  std::vector<std::string> tls_names;
};

// Every path is absolute.
struct Options {
  std::filesystem::path config_file;
  std::filesystem::path check_plugin;  // To be checked, in place of serving.
  std::filesystem::path data_dir;
  TcpOptions tcp;
  std::optional<Address> metrics;
  std::vector<std::filesystem::path> plugin_dirs;
  Duration plugin_timeout = std::chrono::seconds(30);
  std::vector<std::filesystem::path> allowed_commands;
  std::filesystem::path command_dir = "/";
  std::vector<std::string> passed_variables;
  Duration drain_timeout = std::chrono::seconds(8);
  spdlog::level::level_enum log_level = spdlog::level::info;
};

// Gives a variable's value, or null, as getenv does.
using Environment = std::function<const char*(const char* name)>;

// Options to run with, or the text that --help or --version asks for.
using OptionsOrText = std::variant<Options, std::string>;

// A flag overrides the environment, which overrides the config file. An error is wrong usage, and
// names the flag, the variable, or the line and key. `arguments` leaves out the program's name.
absl::StatusOr<OptionsOrText> ReadOptions(const std::vector<std::string>& arguments,
                                          const Environment& environment);

}  // namespace spool::server

#endif  // SPOOL_SERVER_HOST_OPTIONS_H_
