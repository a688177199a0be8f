// The little of OpenSSL's X.509 that the daemon needs, with its objects owned.

#ifndef SPOOL_SERVER_RPC_LISTENERS_X509_H_
#define SPOOL_SERVER_RPC_LISTENERS_X509_H_

#include <openssl/evp.h>
#include <openssl/x509.h>

#include <chrono>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace spool::server {

template <auto Free>
struct OpenSslDeleter {
  void operator()(auto* object) const { Free(object); }
};

using Certificate = std::unique_ptr<X509, OpenSslDeleter<X509_free>>;
using PrivateKey = std::unique_ptr<EVP_PKEY, OpenSslDeleter<EVP_PKEY_free>>;

struct CertifiedKey {
  Certificate certificate;
  PrivateKey key;
};

// Each takes the first of its kind in the text, and gives null if there is none that it can read.
Certificate CertificateFromPem(const std::string& pem);
PrivateKey PrivateKeyFromPem(const std::string& pem);

std::string ToPem(const Certificate& certificate);
std::string ToPem(const PrivateKey& key);

struct CertificateRequest {
  std::string common_name;
  std::chrono::days lifetime;
  // A NID and a value in the syntax of x509v3_config(5), for each.
  std::vector<std::pair<int, std::string>> extensions;
  const CertifiedKey* issuer = nullptr;  // Null for a certificate that signs itself.
};

// Makes a new P-256 key and its certificate.
absl::StatusOr<CertifiedKey> Certify(const CertificateRequest& request);

}  // namespace spool::server

#endif  // SPOOL_SERVER_RPC_LISTENERS_X509_H_
