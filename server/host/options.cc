#include "server/host/options.h"

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "server/host/config_file.h"
#include "server/host/settings.h"
#include "server/status_macros.h"

namespace spool::server {

namespace {

constexpr char kSummary[] = "Runs Spool's pools, and serves them over gRPC.\n";
constexpr char kFooter[] =
    "Each flag is also an environment variable (--data-dir is SPOOL_DATA_DIR) and a key of the\n"
    "config file (data-dir = \"...\"). A flag overrides a variable, which overrides the file.";

// An empty variable counts as unset.
std::string Variable(const Environment& environment, const std::string& name) {
  const char* value = environment(name.c_str());
  return value == nullptr ? "" : value;
}

void Declare(CLI::App& flags, const Setting& setting) {
  const std::string name = "--" + setting.name;
  CLI::Option* option = setting.IsSwitch() ? flags.add_flag(name) : flags.add_option(name);
  option->description(setting.help)->type_name(setting.placeholder)->take_all();
}

// Leaves the setting alone if it has neither a flag nor a variable.
absl::Status ApplyFlagOrVariable(const Setting& setting, const CLI::App& flags,
                                 const Environment& environment) {
  const std::string flag = "--" + setting.name;
  if (flags.count(flag) > 0) {
    return setting.Assign({.values = flags.get_option(flag)->results(), .origin = flag});
  }
  const std::string variable =
      "SPOOL_" + absl::StrReplaceAll(absl::AsciiStrToUpper(setting.name), {{"-", "_"}});
  const std::string value = Variable(environment, variable);
  if (value.empty()) return absl::OkStatus();
  return setting.Assign({.values = absl::StrSplit(value, setting.separator), .origin = variable});
}

absl::StatusOr<std::filesystem::path> DefaultDataDirectory(const Environment& environment) {
  const std::filesystem::path state = Variable(environment, "XDG_STATE_HOME");
  if (state.is_absolute()) return state / "spool";  // The XDG rules say to ignore a relative one.
  const std::filesystem::path home = Variable(environment, "HOME");
  if (home.is_absolute()) return home / ".local/state/spool";
  return absl::InvalidArgumentError("neither XDG_STATE_HOME nor HOME is set: give --data-dir");
}

absl::Status CheckTogether(const TcpOptions& tcp) {
  if (tcp.tls_cert.empty() != tcp.tls_key.empty()) {
    return absl::InvalidArgumentError("--tls-cert and --tls-key go together: give both or neither");
  }
  if (!tcp.tls_cert.empty() && tcp.plaintext) {
    return absl::InvalidArgumentError(
        "--plaintext (or SPOOL_PLAINTEXT) turns TLS off, yet --tls-cert is given: drop one");
  }
  if (!tcp.tls_cert.empty() && !tcp.tls_names.empty()) {
    return absl::InvalidArgumentError(
        "--tls-name adds to the generated certificate and cannot change --tls-cert: drop one");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<OptionsOrText> ReadOptions(const std::vector<std::string>& arguments,
                                          const Environment& environment) {
  Options options;
  const std::vector<Setting> settings = SettingsOf(options);
  std::filesystem::path& config_file = options.config_file;
  const Setting config{"config", &config_file, "FILE", "Read settings from this TOML file"};

  CLI::App flags(kSummary, "spoold");
  for (const Setting& setting : settings) Declare(flags, setting);
  Declare(flags, config);
  flags.add_option("--check-plugin", options.check_plugin, "Say whether this would load, and exit")
      ->type_name("FILE");
  flags.set_version_flag("--version", "spoold " SPOOL_VERSION "\n");
  flags.footer(kFooter);
  try {
    flags.parse(std::vector(arguments.rbegin(), arguments.rend()));  // CLI11 pops from the back.
  } catch (const CLI::CallForHelp&) {
    return flags.help();
  } catch (const CLI::CallForVersion&) {
    return flags.version();
  } catch (const CLI::ParseError& error) {
    return absl::InvalidArgumentError(error.what());
  }

  SPOOL_RETURN_IF_ERROR(ApplyFlagOrVariable(config, flags, environment));
  if (!config_file.empty()) SPOOL_RETURN_IF_ERROR(ApplyConfigFile(config_file, settings));
  // The token itself has no flag, which ps would show. As a variable it overrides the file's key.
  options.tcp.token = Variable(environment, "SPOOL_TOKEN");
  if (!options.tcp.token.empty()) options.tcp.token_file.clear();
  for (const Setting& setting : settings) {
    SPOOL_RETURN_IF_ERROR(ApplyFlagOrVariable(setting, flags, environment));
  }

  if (!options.check_plugin.empty()) {
    options.check_plugin = std::filesystem::absolute(options.check_plugin);
    return options;
  }
  if (options.data_dir.empty()) {
    SPOOL_ASSIGN_OR_RETURN(options.data_dir, DefaultDataDirectory(environment));
  }
  SPOOL_RETURN_IF_ERROR(CheckTogether(options.tcp));
  return options;
}

}  // namespace spool::server
