// The bearer token that callers over TCP must show.

#ifndef SPOOL_SERVER_RPC_LISTENERS_TOKEN_H_
#define SPOOL_SERVER_RPC_LISTENERS_TOKEN_H_

#include <array>
#include <filesystem>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace spool::server {

// Holds only a digest of the token. No error repeats a token, right or wrong.
class Token {
 public:
  // Ignores the white space, and the byte order mark, that editors leave around a token. `origin`
  // names the text in an error.
  static absl::StatusOr<Token> Parse(const std::string& text, const std::string& origin);
  static absl::StatusOr<Token> Read(const std::filesystem::path& file);
  static absl::StatusOr<Token> ReadOrGenerate(const std::filesystem::path& file);

  // Judges a call's `authorization` header, which is empty if there is none. The time that this
  // takes says nothing about the right token.
  absl::Status Check(std::string_view authorization) const;

 private:
  using Digest = std::array<unsigned char, 32>;

  explicit Token(const Digest& digest) : digest_(digest) {}
  static Digest DigestOf(absl::string_view token);

  Digest digest_;
};

}  // namespace spool::server

#endif  // SPOOL_SERVER_RPC_LISTENERS_TOKEN_H_
