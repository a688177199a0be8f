#include "server/plugins/plugin_text.h"

#include <array>
#include <bit>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace spool::server {
namespace {

// The length of the character that `bytes` starts with, or 0 if it has to be escaped.
size_t CharacterLength(std::string_view bytes, bool allow_controls) {
  const auto lead = static_cast<uint8_t>(bytes[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return allow_controls || !absl::ascii_iscntrl(lead) ? 1 : 0;
  if (length == 1 || length > 4 || length > bytes.size()) return 0;
  uint32_t code = lead & (0x7f >> length);
  for (const char byte : bytes.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
    code = (code << 6) | (byte & 0x3f);
  }
  if (code < 0xa0 && !allow_controls) return 0;
  constexpr std::array<uint32_t, 5> kLeastCodeOfLength = {0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= kLeastCodeOfLength[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

std::string Escape(std::string_view bytes, size_t limit, bool allow_controls) {
  constexpr std::string_view kEllipsis = "...";
  std::string text;
  size_t cut = 0;  // The last end of a character that leaves room for the ellipsis.
  while (!bytes.empty()) {
    if (const size_t length = CharacterLength(bytes, allow_controls); length > 0) {
      text += bytes.substr(0, length);
      bytes.remove_prefix(length);
    } else {
      absl::StrAppend(&text, "\\x", absl::Hex(static_cast<uint8_t>(bytes[0]), absl::kZeroPad2));
      bytes.remove_prefix(1);
    }
    if (text.size() > limit) return text.substr(0, cut).append(kEllipsis);
    if (text.size() + kEllipsis.size() <= limit) cut = text.size();
  }
  return text;
}

}  // namespace

std::string ToUtf8(std::string_view bytes, size_t limit) {
  return Escape(bytes, limit, /*allow_controls=*/true);
}

std::string ToLogText(std::string_view bytes) {
  return Escape(bytes, kMaxErrorBytes, /*allow_controls=*/false);
}

}  // namespace spool::server
