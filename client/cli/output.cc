#include "client/cli/output.h"

#include <google/protobuf/duration.pb.h>
#include <google/protobuf/message.h>
#include <google/protobuf/timestamp.pb.h>
#include <google/protobuf/util/json_util.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <iostream>
#include <optional>
#include <system_error>

#include "absl/strings/str_replace.h"
#include "client/cli/text.h"
#include "client/cli/values.h"

namespace spool::cli {
namespace {

namespace pb = google::protobuf;

constexpr size_t kBytesShown = 200;

// Nothing for a message that has fields of its own to show.
std::optional<std::string> FormatField(const pb::Message& message,
                                       const pb::FieldDescriptor* field) {
  const pb::Reflection& reflection = *message.GetReflection();
  switch (field->type()) {
    case pb::FieldDescriptor::TYPE_BOOL:
      return reflection.GetBool(message, field) ? "yes" : "no";
    case pb::FieldDescriptor::TYPE_SINT32:
      return std::to_string(reflection.GetInt32(message, field));
    case pb::FieldDescriptor::TYPE_DOUBLE:
      return FormatRate(reflection.GetDouble(message, field));
    case pb::FieldDescriptor::TYPE_UINT32:
      return std::to_string(reflection.GetUInt32(message, field));
    case pb::FieldDescriptor::TYPE_UINT64: {
      const uint64_t number = reflection.GetUInt64(message, field);
      const std::string& name = field->name();
      const bool bytes = name.ends_with("_size") || name.ends_with("_bytes") ||
                         name.ends_with("_budget") || name == "memory_limit";
      return bytes ? FormatSize(number) : std::to_string(number);
    }
    case pb::FieldDescriptor::TYPE_ENUM:
      return FormatEnum(field->enum_type(), reflection.GetEnumValue(message, field));
    case pb::FieldDescriptor::TYPE_STRING:
      return reflection.GetString(message, field);
    case pb::FieldDescriptor::TYPE_BYTES:
      return Printable(reflection.GetString(message, field), kBytesShown);
    case pb::FieldDescriptor::TYPE_MESSAGE: {
      const pb::Message* value = &reflection.GetMessage(message, field);
      if (const auto* span = pb::DynamicCastToGenerated<pb::Duration>(value))
        return FormatDuration(*span);
      if (const auto* time = pb::DynamicCastToGenerated<pb::Timestamp>(value))
        return FormatTime(*time);
      return std::nullopt;
    }
    default:
      return "(see --json)";
  }
}

// Shows the fields that are set; in statistics a count of zero is news too.
void AddFields(Table& table, const pb::Message& message, const std::string& indent) {
  const pb::Descriptor& type = *message.GetDescriptor();
  const pb::Reflection& reflection = *message.GetReflection();
  for (int i = 0; i < type.field_count(); ++i) {
    const pb::FieldDescriptor* field = type.field(i);
    const std::string label = indent + absl::StrReplaceAll(field->name(), {{"_", " "}});
    if (field->is_repeated()) {
      if (field->message_type() == nullptr) continue;
      for (int n = 0; n < reflection.FieldSize(message, field); ++n) {
        table.Add({label, std::to_string(n + 1)});
        AddFields(table, reflection.GetRepeatedMessage(message, field, n), indent + "  ");
      }
      continue;
    }
    if (!reflection.HasField(message, field) &&
        (field->has_presence() || !type.name().ends_with("Stats")))
      continue;
    const std::optional<std::string> value = FormatField(message, field);
    table.Add({label, value.value_or("")});
    if (!value) AddFields(table, reflection.GetMessage(message, field), indent + "  ");
  }
}

}  // namespace

void Print(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(STDOUT_FILENO, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd out{.fd = STDOUT_FILENO, .events = POLLOUT};
      poll(&out, 1, -1);
    } else if (errno == EPIPE) {
      throw Failure(Exit::kOutputClosed, "");
    } else if (errno != EINTR) {
      throw std::system_error(errno, std::generic_category(), "cannot write to stdout");
    }
  }
}

void Tell(std::string_view message) { std::cerr << "spool: " + Printable(message) + '\n'; }

std::string ToJson(const pb::Message& resource) {
  pb::util::JsonPrintOptions options;
  options.always_print_primitive_fields = true;
  options.preserve_proto_field_names = true;
  std::string json;
  if (const auto status = pb::util::MessageToJsonString(resource, &json, options); !status.ok()) {
    throw Failure(Exit::kFailed, "cannot print the answer as JSON: " + status.ToString());
  }
  return json;
}

void Show(const Session& session, const pb::Message& resource) {
  if (session.json) return Print(ToJson(resource) + '\n');
  Table table;
  AddFields(table, resource, "");
  table.Flush();
}

void Table::Add(Row row) {
  widths_.resize(std::max(widths_.size(), row.size()));
  for (size_t column = 0; column < row.size(); ++column) {
    row[column] = Printable(row[column]);
    widths_[column] = std::max(widths_[column], Width(row[column]));
  }
  rows_.push_back(std::move(row));
}

void Table::Flush() {
  constexpr size_t kGap = 2;
  std::string text;
  for (const Row& row : rows_) {
    size_t padding = 0;
    for (size_t column = 0; column < row.size(); ++column) {
      if (!row[column].empty()) text.append(std::exchange(padding, 0), ' ').append(row[column]);
      padding += widths_[column] + kGap - Width(row[column]);
    }
    text += '\n';
  }
  rows_.clear();
  Print(text);
}

}  // namespace spool::cli
