#include "client/cli/values.h"

#include <google/protobuf/field_mask.pb.h>

namespace spool::cli {

Command::Parser Name(std::string& name) {
  return [&name](const std::string& text) { name = ParseName(text); };
}

void AddSettings(Command& command, std::span<const Spelling> spellings,
                 google::protobuf::Message& settings, google::protobuf::FieldMask* mask) {
  for (const Spelling& spelling : spellings) {
    const auto assign = [&spelling, &settings, mask](const std::string& text) {
      spelling.Assign(text, settings);
      if (mask != nullptr) mask->add_paths(spelling.field);
    };
    const std::string name = spelling.name;
    if (spelling.form != Form::kSwitch) {
      command.Option("--" + name, spelling.Placeholder(), spelling.Help(settings), assign);
      continue;
    }
    // Only a live setting needs a way back.
    command.Flag("--" + name + (spelling.optional ? ",!--no-" + name : ""), spelling.help,
                 [assign](bool on) { assign(on ? "true" : "false"); });
  }
}

}  // namespace spool::cli
