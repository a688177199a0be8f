#include "server/rpc/listeners/token.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "server/host/files.h"
#include "server/status_macros.h"
#include "spdlog/spdlog.h"

namespace spool::server {

namespace {

constexpr absl::string_view kScheme = "Bearer ";
constexpr absl::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr size_t kGeneratedBytes = 32;
constexpr size_t kGuessableLength = 16;
constexpr size_t kMaxLength = 4096;  // gRPC takes 8 KiB of headers in all.

}  // namespace

absl::StatusOr<Token> Token::Parse(const std::string& text, const std::string& origin) {
  const absl::string_view token =
      absl::StripAsciiWhitespace(absl::StripPrefix(text, kByteOrderMark));
  if (token.empty() || token.size() > kMaxLength ||
      !std::all_of(token.begin(), token.end(), absl::ascii_isgraph)) {
    return absl::InvalidArgumentError(
        absl::StrCat(origin, token.empty() ? " is empty" : " does not hold a token",
                     ": it needs one word of up to ", kMaxLength,
                     " ASCII characters (not UTF-16), such as `openssl rand -hex 32` prints"));
  }
  if (token.size() < kGuessableLength) {
    spdlog::warn("the token in {} is short enough to be guessed", origin);
  }
  return Token(DigestOf(token));
}

absl::StatusOr<Token> Token::Read(const std::filesystem::path& file) {
  SPOOL_ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(file));
  return Parse(text, file);
}

absl::StatusOr<Token> Token::ReadOrGenerate(const std::filesystem::path& file) {
  if (auto token = Read(file); !absl::IsNotFound(token.status())) return token;
  std::string random(kGeneratedBytes, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(random.data()), kGeneratedBytes) != 1) {
    return absl::InternalError("cannot generate a token: OpenSSL has no source of randomness");
  }
  SPOOL_RETURN_IF_ERROR(WritePrivateFile(file, absl::BytesToHexString(random) + "\n"));
  spdlog::info("generated a token in {}", file.string());
  return Read(file);
}

absl::Status Token::Check(std::string_view authorization) const {
  const absl::string_view header(authorization.data(), authorization.size());
  if (!absl::StartsWithIgnoreCase(header, kScheme)) {
    return absl::UnauthenticatedError(
        "a call over TCP needs the daemon's token, in the header \"authorization: Bearer TOKEN\": "
        "run `spool credentials` on the daemon's machine");
  }
  const Digest shown = DigestOf(absl::StripAsciiWhitespace(header.substr(kScheme.size())));
  if (CRYPTO_memcmp(shown.data(), digest_.data(), digest_.size()) == 0) return absl::OkStatus();
  return absl::UnauthenticatedError(
      "the token is not this daemon's: run `spool credentials` on the daemon's machine");
}

Token::Digest Token::DigestOf(absl::string_view token) {
  Digest digest{};
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return digest;
}

}  // namespace spool::server
