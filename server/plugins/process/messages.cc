#include "server/plugins/process/messages.h"

#include <algorithm>

#include "server/engine/limits.h"

namespace spool::server {
namespace {

struct Header {
  MessageKind kind;
  uint32_t fields_size;
  uint32_t body_size;
};

constexpr size_t kMaxFieldsBytes = sizeof(RunTaskMessage);
constexpr size_t kMaxBodyBytes = std::max(kMaxInputBytes, kMaxOutputBytes);

}  // namespace

std::string EncodeHead(const Frame& frame) {
  const Header header{frame.kind, static_cast<uint32_t>(frame.fields.size()),
                      static_cast<uint32_t>(frame.body.size())};
  return std::string(reinterpret_cast<const char*>(&header), sizeof header).append(frame.fields);
}

std::optional<ParsedFrame> ParseFrame(std::string_view bytes) {
  Header header;
  if (bytes.size() < sizeof header) return ParsedFrame{.size = sizeof header};
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.kind < MessageKind::kHello || header.kind > MessageKind::kTaskDone ||
      header.fields_size > kMaxFieldsBytes || header.body_size > kMaxBodyBytes) {
    return std::nullopt;
  }
  const size_t body_start = sizeof header + header.fields_size;
  const size_t size = body_start + header.body_size;
  if (bytes.size() < size) return ParsedFrame{.size = size};
  return ParsedFrame{.size = size,
                     .frame = {header.kind, bytes.substr(sizeof header, header.fields_size),
                               bytes.substr(body_start, header.body_size)}};
}

}  // namespace spool::server
