// A table of the config file, such as [pools.NAME], before its keys are given a meaning.

#ifndef SPOOL_SERVER_HOST_CONFIG_TABLE_H_
#define SPOOL_SERVER_HOST_CONFIG_TABLE_H_

#include <map>
#include <string>

namespace spool::server {

struct ConfigValue {
  std::string text;  // The items of a list are joined with NUL.
  bool is_list = false;
  std::string origin;  // For messages: "spool.toml:4: pools.mail.rate".
};

struct ConfigTable {
  std::string origin;
  std::map<std::string, ConfigValue> values;  // By key, with '-' for '_'.
};

// By name.
using ConfigTables = std::map<std::string, ConfigTable>;

}  // namespace spool::server

#endif  // SPOOL_SERVER_HOST_CONFIG_TABLE_H_
