#include "client/cli/text.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_format.h"

namespace spool::cli {
namespace {

struct Character {
  char32_t code = 0;
  // 0 if the bytes are not UTF-8.
  size_t length = 0;
};

bool IsContinuation(unsigned char byte) { return (byte & 0xC0U) == 0x80; }

Character FirstCharacter(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes.front());
  const size_t length = std::countl_one(lead);
  if (length == 0) return {.code = lead, .length = 1};
  if (length == 1 || length > 4 || length > bytes.size()) return {};
  char32_t code = lead & (0x7FU >> length);
  for (const unsigned char byte : bytes.substr(1, length - 1)) {
    if (!IsContinuation(byte)) return {};
    code = code << 6U | (byte & 0x3FU);
  }
  constexpr char32_t kLeast[] = {0, 0, 0x80, 0x800, 0x10000};
  if (code < kLeast[length] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return {};
  return {.code = code, .length = length};
}

// Control characters, line separators, and the marks that reorder the text around them.
bool Steers(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string Escape(unsigned char byte) {
  if (byte == '\n') return "\\n";
  if (byte == '\r') return "\\r";
  if (byte == '\t') return "\\t";
  return absl::StrFormat("\\x%02x", byte);
}

}  // namespace

std::string Printable(std::string_view bytes, size_t limit) {
  std::string text;
  for (size_t shown = 0; !bytes.empty(); ++shown) {
    if (shown == limit) return text + "...";
    const auto [code, length] = FirstCharacter(bytes);
    const bool plain = length > 0 && !Steers(code);
    text += plain ? std::string(bytes.substr(0, length)) : Escape(bytes.front());
    bytes.remove_prefix(plain ? length : 1);
  }
  return text;
}

size_t Width(std::string_view text) {
  return text.size() - std::ranges::count_if(text, IsContinuation);
}

std::string FormatSize(uint64_t bytes) {
  auto size = static_cast<double>(bytes);
  for (const char* unit : {"B", "KiB", "MiB", "GiB"}) {
    if (size < 1024) return absl::StrFormat("%.4g%s", size, unit);
    size /= 1024;
  }
  return absl::StrFormat("%.4gTiB", size);
}

}  // namespace spool::cli
