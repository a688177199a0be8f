#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <openssl/x509v3.h>

#include "server/host/files.h"
#include "server/rpc/listeners/certificates.h"
#include "server/rpc/listeners/token.h"
#include "server/rpc/listeners/x509.h"
#include "tests/server/scratch_directory.h"

namespace spool::server {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

std::string MessageOf(const auto& result) { return std::string(result.status().message()); }

TEST(TokenTest, AcceptsOnlyItselfAsABearer) {
  const Token token = Token::Parse("0123456789abcdef", "test").value();
  EXPECT_TRUE(token.Check("Bearer 0123456789abcdef").ok());
  EXPECT_TRUE(token.Check("bearer  0123456789abcdef").ok());
  for (const char* header :
       {"", "Bearer", "Bearer ", "0123456789abcdef", "Basic 0123456789abcdef",
        "Bearer 0123456789abcde", "Bearer 0123456789abcdef0", "Bearer 0123456789ABCDEF"}) {
    EXPECT_TRUE(absl::IsUnauthenticated(token.Check(header))) << header;
  }
}

TEST(TokenTest, IgnoresWhatEditorsAdd) {
  for (const char* text : {"hunter2\r\n", "\n\n  hunter2\t\n\n", "\xEF\xBB\xBFhunter2\r\n"}) {
    EXPECT_TRUE(Token::Parse(text, "test").value().Check("Bearer hunter2").ok()) << text;
  }
}

TEST(TokenTest, RefusesTextThatNoHeaderCouldCarryWithoutRepeatingIt) {
  const std::vector<std::string> texts = {
      "", " \r\n", "hunter2\nhunter3", "hunter2 # mine", "hunter2\xC3\xA9", std::string(5000, 'x')};
  for (const std::string& text : texts) {
    EXPECT_THAT(MessageOf(Token::Parse(text, "the-file")),
                AllOf(HasSubstr("the-file"), Not(HasSubstr("hunter"))));
  }
}

TEST(TokenTest, GeneratedTokensDifferAndLast) {
  const ScratchDirectory scratch;
  const Token first = Token::ReadOrGenerate(scratch.path() / "a").value();
  const std::string header = "Bearer " + ReadSmallFile(scratch.path() / "a").value();
  EXPECT_TRUE(first.Check(header).ok());
  EXPECT_TRUE(Token::ReadOrGenerate(scratch.path() / "a").value().Check(header).ok());
  EXPECT_FALSE(Token::ReadOrGenerate(scratch.path() / "b").value().Check(header).ok());
}

class CertificatesTest : public ::testing::Test {
 protected:
  Certificate Issue(const std::vector<std::string>& names) {
    return CertificateFromPem(IssueIdentity(tls_, names).value().certificate_chain);
  }
  static bool Covers(const Certificate& certificate, const char* name) {
    return X509_check_host(certificate.get(), name, 0, 0, nullptr) == 1 ||
           X509_check_ip_asc(certificate.get(), name, 0) == 1;
  }

  ScratchDirectory scratch_;
  std::filesystem::path tls_ = scratch_.path() / "tls";
};

TEST_F(CertificatesTest, NewNamesKeepTheAuthority) {
  const Certificate first = Issue({"old.example"});
  const Certificate authority = CertificateFromPem(ReadSmallFile(tls_ / "ca.pem").value());
  const Certificate second = Issue({"new.example", "192.0.2.7", "2001:db8::7"});

  EXPECT_EQ(X509_verify(first.get(), X509_get0_pubkey(authority.get())), 1);
  EXPECT_EQ(X509_verify(second.get(), X509_get0_pubkey(authority.get())), 1);
  for (const char* name :
       {"localhost", "127.0.0.1", "::1", "new.example", "192.0.2.7", "2001:db8::7"}) {
    EXPECT_TRUE(Covers(second, name)) << name;
  }
  EXPECT_FALSE(Covers(second, "old.example"));
}

TEST_F(CertificatesTest, RefusesWhatIsNotOneName) {
  for (const char* name : {"host:7070", "a,DNS:b", "two words", ""}) {
    EXPECT_THAT(MessageOf(IssueIdentity(tls_, {name})), HasSubstr("--tls-name")) << name;
  }
}

TEST_F(CertificatesTest, NeverReplacesAnAuthorityThatClientsMayHold) {
  Issue({});
  const std::string authority = ReadSmallFile(tls_ / "ca.pem").value();
  std::filesystem::remove(tls_ / "ca-key.pem");
  EXPECT_THAT(MessageOf(IssueIdentity(tls_, {})),
              AllOf(HasSubstr("ca-key.pem"), HasSubstr("restore")));
  EXPECT_EQ(ReadSmallFile(tls_ / "ca.pem").value(), authority);
}

TEST_F(CertificatesTest, RecoversFromAFirstStartThatWasCutShort) {
  Issue({});
  std::filesystem::remove(tls_ / "ca.pem");
  EXPECT_TRUE(Covers(Issue({}), "localhost"));
  EXPECT_TRUE(ReadIdentity(tls_ / "ca.pem", tls_ / "ca-key.pem").ok());
}

TEST_F(CertificatesTest, NamesTheFaultInAGivenPair) {
  const CertifiedKey expired =
      Certify({.common_name = "old", .lifetime = std::chrono::days(-1)}).value();
  const auto certificate = scratch_.Write("cert.pem", ToPem(expired.certificate));
  const auto key = scratch_.Write("key.pem", ToPem(expired.key));
  const auto other_key = scratch_.Write("other.pem", IssueIdentity(tls_, {}).value().private_key);

  EXPECT_THAT(MessageOf(ReadIdentity(certificate, key)), HasSubstr("cert.pem has expired"));
  EXPECT_THAT(MessageOf(ReadIdentity(key, key)), HasSubstr("key.pem holds no certificate"));
  EXPECT_THAT(MessageOf(ReadIdentity(certificate, certificate)), HasSubstr("holds no private key"));
  EXPECT_THAT(MessageOf(ReadIdentity(certificate, other_key)),
              HasSubstr("other.pem is not the key"));
}

}  // namespace
}  // namespace spool::server
