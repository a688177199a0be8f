#include "server/rpc/listeners/certificates.h"

#include <arpa/inet.h>
#include <sys/utsname.h>

#include <algorithm>
#include <optional>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "server/host/files.h"
#include "server/rpc/listeners/x509.h"
#include "server/status_macros.h"
#include "spdlog/spdlog.h"

namespace spool::server {

namespace {

constexpr std::chrono::days kAuthorityLifetime(30 * 365);
constexpr std::chrono::days kServerLifetime(820);  // Apple's systems refuse more than 825.

struct StoredPair {
  TlsIdentity pem;
  CertifiedKey parsed;
};

absl::StatusOr<StoredPair> ReadPair(const std::filesystem::path& certificate_file,
                                    const std::filesystem::path& key_file) {
  StoredPair pair;
  SPOOL_ASSIGN_OR_RETURN(pair.pem.certificate_chain, ReadSmallFile(certificate_file));
  SPOOL_ASSIGN_OR_RETURN(pair.pem.private_key, ReadSmallFile(key_file));
  auto& [certificate, key] = pair.parsed;
  certificate = CertificateFromPem(pair.pem.certificate_chain);
  key = PrivateKeyFromPem(pair.pem.private_key);

  const auto fault = [](const std::filesystem::path& file, const std::string& what) {
    return absl::InvalidArgumentError(absl::StrCat(file.string(), " ", what));
  };
  if (!certificate) return fault(certificate_file, "holds no certificate in PEM");
  if (!key) return fault(key_file, "holds no private key in PEM, or only one with a passphrase");
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    return fault(key_file,
                 "is not the key of the first certificate in " + certificate_file.string());
  }
  if (X509_cmp_current_time(X509_get0_notAfter(certificate.get())) <= 0) {
    return fault(certificate_file, "has expired");
  }
  return pair;
}

absl::StatusOr<CertifiedKey> ReadOrCreateAuthority(const std::filesystem::path& directory) {
  const std::filesystem::path certificate_file = directory / "ca.pem";
  const std::filesystem::path key_file = directory / "ca-key.pem";
  if (!absl::IsNotFound(ReadSmallFile(certificate_file).status())) {
    absl::StatusOr<StoredPair> stored = ReadPair(certificate_file, key_file);
    if (stored.ok()) return std::move(stored->parsed);
    return absl::FailedPreconditionError(
        absl::StrCat(stored.status().message(), ": restore it, or remove ", directory.string(),
                     " to get a new CA, which every client will need"));
  }

  SPOOL_ASSIGN_OR_RETURN(
      CertifiedKey authority,
      Certify({.common_name = "Spool CA",
               .lifetime = kAuthorityLifetime,
               .extensions = {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                              {NID_key_usage, "critical,keyCertSign"},
                              {NID_subject_key_identifier, "hash"}}}));
  // The certificate goes last, so a first start that is cut short leaves no CA without a key.
  SPOOL_RETURN_IF_ERROR(MakePrivateDirectory(directory));
  SPOOL_RETURN_IF_ERROR(WritePrivateFile(key_file, ToPem(authority.key)));
  SPOOL_RETURN_IF_ERROR(WritePrivateFile(certificate_file, ToPem(authority.certificate)));
  spdlog::info("generated a certificate authority in {}", certificate_file.string());
  return authority;
}

// "IP:..." or "DNS:...", or nothing if the text is neither.
std::optional<std::string> AlternativeName(const std::string& name) {
  in6_addr address{};
  if (inet_pton(AF_INET, name.c_str(), &address) == 1 ||
      inet_pton(AF_INET6, name.c_str(), &address) == 1) {
    return "IP:" + name;
  }
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.' || c == '*';
  };
  if (name.empty() || !std::ranges::all_of(name, allowed)) return std::nullopt;
  return "DNS:" + name;
}

absl::StatusOr<std::string> AlternativeNames(const std::vector<std::string>& names) {
  std::set<std::string> all = {"DNS:localhost", "IP:127.0.0.1", "IP:::1"};
  utsname system{};
  uname(&system);
  if (const auto host = AlternativeName(system.nodename)) all.insert(*host);
  for (const std::string& name : names) {
    const auto alternative = AlternativeName(name);
    if (!alternative) {
      return absl::InvalidArgumentError(
          absl::StrCat("a certificate cannot cover \"", absl::CHexEscape(name),
                       "\": give each --tls-name one host name or IP address, with no port"));
    }
    all.insert(*alternative);
  }
  return absl::StrJoin(all, ", ");
}

}  // namespace

absl::StatusOr<TlsIdentity> ReadIdentity(const std::filesystem::path& certificate_file,
                                         const std::filesystem::path& key_file) {
  SPOOL_ASSIGN_OR_RETURN(const StoredPair pair, ReadPair(certificate_file, key_file));
  return pair.pem;
}

absl::StatusOr<TlsIdentity> IssueIdentity(const std::filesystem::path& directory,
                                          const std::vector<std::string>& names) {
  SPOOL_ASSIGN_OR_RETURN(const std::string covered, AlternativeNames(names));
  SPOOL_ASSIGN_OR_RETURN(const CertifiedKey authority, ReadOrCreateAuthority(directory));
  SPOOL_ASSIGN_OR_RETURN(const CertifiedKey server,
                         Certify({.common_name = "Spool daemon",
                                  .lifetime = kServerLifetime,
                                  .extensions = {{NID_basic_constraints, "critical,CA:FALSE"},
                                                 {NID_key_usage, "critical,digitalSignature"},
                                                 {NID_ext_key_usage, "serverAuth"},
                                                 {NID_subject_key_identifier, "hash"},
                                                 {NID_authority_key_identifier, "keyid"},
                                                 {NID_subject_alt_name, covered}},
                                  .issuer = &authority}));
  spdlog::info("the certificate covers {}", covered);
  return TlsIdentity{.certificate_chain = ToPem(server.certificate),
                     .private_key = ToPem(server.key)};
}

}  // namespace spool::server
