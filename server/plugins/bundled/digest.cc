// The sha256 task.

#include <openssl/evp.h>
#include <openssl/sha.h>

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <stdexcept>
#include <string_view>

#include "spool/plugin.h"

namespace {

// How much is hashed between two looks at the stop request.
constexpr size_t kStepBytes = 1 << 20;

void Check(bool succeeded) {
  if (!succeeded) throw std::runtime_error("OpenSSL could not compute SHA-256");
}

void Sha256(const EVP_MD* algorithm, spool::TaskContext& task, std::string_view input) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> hash(EVP_MD_CTX_new(),
                                                                     EVP_MD_CTX_free);
  Check(hash && EVP_DigestInit_ex(hash.get(), algorithm, nullptr));
  for (size_t offset = 0; offset < input.size(); offset += kStepBytes) {
    task.ThrowIfStopRequested();
    const std::string_view step = input.substr(offset, kStepBytes);
    Check(EVP_DigestUpdate(hash.get(), step.data(), step.size()));
  }
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest;
  Check(EVP_DigestFinal_ex(hash.get(), digest.data(), nullptr));

  constexpr std::string_view kDigits = "0123456789abcdef";
  const std::span<char> hex = task.ResizeResult(2 * digest.size());
  for (size_t i = 0; i < digest.size(); ++i) {
    hex[2 * i] = kDigits[digest[i] / 16];
    hex[2 * i + 1] = kDigits[digest[i] % 16];
  }
}

}  // namespace

SPOOL_PLUGIN("spool-digest", SPOOL_BUNDLED_VERSION, plugin) {
  // Looking the algorithm up takes a lock, and longer than hashing a short input.
  const EVP_MD* algorithm = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  Check(algorithm != nullptr);
  plugin.Add("sha256", "Gives the SHA-256 digest of its input, in lower-case hex.",
             [algorithm](spool::TaskContext& task, std::string_view input) {
               Sha256(algorithm, task, input);
             });
}
