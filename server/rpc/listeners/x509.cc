#include "server/rpc/listeners/x509.h"

#include <openssl/bn.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace spool::server {

namespace {

using Buffer = std::unique_ptr<BIO, OpenSslDeleter<BIO_free>>;

constexpr int kSerialBits = 127;

Buffer Reading(const std::string& text) {
  return Buffer(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

std::string TextOf(const Buffer& buffer) {
  char* data = nullptr;
  const size_t size = BIO_get_mem_data(buffer.get(), &data);
  return {data, size};
}

// Left to itself, OpenSSL would ask on the terminal.
int NoPassphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*state*/) { return -1; }

bool SetRandomSerial(X509* certificate) {
  const std::unique_ptr<BIGNUM, OpenSslDeleter<BN_free>> serial(BN_new());
  return serial && BN_rand(serial.get(), kSerialBits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
         BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr;
}

bool SetLifetime(X509* certificate, std::chrono::days lifetime) {
  // It starts a day ago, for clients whose clocks are behind.
  return X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, nullptr) != nullptr &&
         X509_time_adj_ex(X509_getm_notAfter(certificate), static_cast<int>(lifetime.count()), 0,
                          nullptr) != nullptr;
}

bool SetNames(X509* certificate, const std::string& common_name, const X509* issuer) {
  const auto* bytes = reinterpret_cast<const unsigned char*>(common_name.c_str());
  return X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName,
                                    MBSTRING_ASC, bytes, -1, -1, 0) == 1 &&
         X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) == 1;
}

bool AddExtensions(X509* certificate, const CertificateRequest& request, X509* issuer) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  return std::ranges::all_of(request.extensions, [&](const auto& wanted) {
    const std::unique_ptr<X509_EXTENSION, OpenSslDeleter<X509_EXTENSION_free>> extension(
        X509V3_EXT_conf_nid(nullptr, &context, wanted.first, wanted.second.c_str()));
    return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
  });
}

}  // namespace

Certificate CertificateFromPem(const std::string& pem) {
  return Certificate(PEM_read_bio_X509(Reading(pem).get(), nullptr, NoPassphrase, nullptr));
}

PrivateKey PrivateKeyFromPem(const std::string& pem) {
  return PrivateKey(PEM_read_bio_PrivateKey(Reading(pem).get(), nullptr, NoPassphrase, nullptr));
}

std::string ToPem(const Certificate& certificate) {
  const Buffer buffer(BIO_new(BIO_s_mem()));
  PEM_write_bio_X509(buffer.get(), certificate.get());
  return TextOf(buffer);
}

std::string ToPem(const PrivateKey& key) {
  const Buffer buffer(BIO_new(BIO_s_mem()));
  PEM_write_bio_PrivateKey(buffer.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  return TextOf(buffer);
}

absl::StatusOr<CertifiedKey> Certify(const CertificateRequest& request) {
  CertifiedKey made{.certificate = Certificate(X509_new()), .key = PrivateKey(EVP_EC_gen("P-256"))};
  X509* certificate = made.certificate.get();
  const CertifiedKey& issuer = request.issuer != nullptr ? *request.issuer : made;
  if (made.certificate && made.key && X509_set_version(certificate, X509_VERSION_3) == 1 &&
      X509_set_pubkey(certificate, made.key.get()) == 1 && SetRandomSerial(certificate) &&
      SetLifetime(certificate, request.lifetime) &&
      SetNames(certificate, request.common_name, issuer.certificate.get()) &&
      AddExtensions(certificate, request, issuer.certificate.get()) &&
      X509_sign(certificate, issuer.key.get(), EVP_sha256()) > 0) {
    return made;
  }
  return absl::InternalError(
      absl::StrCat("cannot make a certificate: ", ERR_error_string(ERR_get_error(), nullptr)));
}

}  // namespace spool::server
