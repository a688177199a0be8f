// Joins the values and settings that users write to the command line.

#ifndef SPOOL_CLIENT_CLI_VALUES_H_
#define SPOOL_CLIENT_CLI_VALUES_H_

#include <span>
#include <string>

#include "client/cli/command.h"
#include "proto/text/settings.h"
#include "proto/text/values.h"

namespace google::protobuf {
class FieldMask;
}

namespace spool::cli {

// Stores a name, which the protocol carries as UTF-8.
Command::Parser Name(std::string& name);

// Adds an option for each of `spellings`. One that is given is set in `settings`, and named in
// `mask` if there is one.
void AddSettings(Command& command, std::span<const Spelling> spellings,
                 google::protobuf::Message& settings, google::protobuf::FieldMask* mask = nullptr);

}  // namespace spool::cli

#endif  // SPOOL_CLIENT_CLI_VALUES_H_
