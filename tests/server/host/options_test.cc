#include "server/host/options.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>

#include "tests/server/scratch_directory.h"

namespace spool::server {
namespace {

using namespace std::chrono_literals;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class OptionsTest : public ::testing::Test {
 protected:
  absl::StatusOr<OptionsOrText> Read(const std::vector<std::string>& arguments) {
    return ReadOptions(arguments, [this](const char* name) {
      const auto found = variables_.find(name);
      return found == variables_.end() ? nullptr : found->second.c_str();
    });
  }
  Options Accepted(const std::vector<std::string>& arguments = {}) {
    return std::get<Options>(Read(arguments).value());
  }
  std::string Refusal(const std::vector<std::string>& arguments = {}) {
    return std::string(Read(arguments).status().message());
  }
  void Configure(const std::string& toml) {
    variables_["SPOOL_CONFIG"] = scratch_.Write("spool.toml", toml);
  }

  std::map<std::string, std::string> variables_ = {{"HOME", "/home/ada"}};
  ScratchDirectory scratch_;
};

TEST_F(OptionsTest, DefaultsOpenNoPort) {
  const Options options = Accepted();
  EXPECT_FALSE(options.tcp.listen);
  EXPECT_FALSE(options.tcp.plaintext);
  EXPECT_FALSE(options.metrics);
  EXPECT_EQ(options.drain_timeout, 8s);
}

TEST_F(OptionsTest, DataDirectoryFollowsXdg) {
  EXPECT_EQ(Accepted().data_dir, "/home/ada/.local/state/spool");
  variables_["XDG_STATE_HOME"] = "relative";
  EXPECT_EQ(Accepted().data_dir, "/home/ada/.local/state/spool");
  variables_["XDG_STATE_HOME"] = "/state";
  EXPECT_EQ(Accepted().data_dir, "/state/spool");
  variables_.clear();
  EXPECT_THAT(Refusal(), HasSubstr("give --data-dir"));
}

TEST_F(OptionsTest, FlagOverridesVariableOverridesFile) {
  Configure("drain_timeout = '1s'\nplaintext = true\nplugin-dir = ['/a', '/b']");
  EXPECT_EQ(Accepted().drain_timeout, 1s);
  EXPECT_TRUE(Accepted().tcp.plaintext);
  EXPECT_THAT(Accepted().plugin_dirs, ElementsAre("/a", "/b"));

  variables_.insert(
      {{"SPOOL_DRAIN_TIMEOUT", "1.5s"}, {"SPOOL_PLAINTEXT", "0"}, {"SPOOL_PLUGIN_DIR", "/c::/d"}});
  EXPECT_EQ(Accepted().drain_timeout, 1500ms);
  EXPECT_FALSE(Accepted().tcp.plaintext);
  EXPECT_THAT(Accepted().plugin_dirs, ElementsAre("/c", "/d"));

  const Options options = Accepted(
      {"--drain-timeout=250ms", "--plaintext", "--plugin-dir", "/e", "--plugin-dir", "/f:g"});
  EXPECT_EQ(options.drain_timeout, 250ms);
  EXPECT_TRUE(options.tcp.plaintext);
  EXPECT_THAT(options.plugin_dirs, ElementsAre("/e", "/f:g"));
}

TEST_F(OptionsTest, FlagTurnsOffWhatAVariableTurnedOn) {
  variables_.insert({{"SPOOL_LISTEN", ":7070"}, {"SPOOL_PLAINTEXT", "true"}});
  const Options options = Accepted({"--listen", "", "--plaintext=false"});
  EXPECT_FALSE(options.tcp.listen);
  EXPECT_FALSE(options.tcp.plaintext);
}

TEST_F(OptionsTest, TokenVariableRanksBetweenFlagAndFile) {
  Configure("token-file = '/from-file'");
  EXPECT_EQ(Accepted().tcp.token_file, "/from-file");
  variables_["SPOOL_TOKEN"] = "secret";
  EXPECT_EQ(Accepted().tcp.token_file, "");
  EXPECT_EQ(Accepted().tcp.token, "secret");
  EXPECT_EQ(Accepted({"--token-file", "/from-flag"}).tcp.token_file, "/from-flag");
}

TEST_F(OptionsTest, RelativePathsStartWhereTheyWereWritten) {
  Configure("data-dir = 'state'");
  EXPECT_EQ(Accepted().data_dir, scratch_.path() / "state");
  EXPECT_EQ(Accepted({"--data-dir", "state"}).data_dir, std::filesystem::current_path() / "state");
}

TEST_F(OptionsTest, ReadsAFileFromWindows) {
  Configure("\xEF\xBB\xBF# Spool\r\n\r\ntls-name = \"a.example\"  \r\n");
  EXPECT_THAT(Accepted().tcp.tls_names, ElementsAre("a.example"));
}

TEST_F(OptionsTest, MistakeInTheFileNamesLineAndKey) {
  const std::map<std::string, std::string> mistakes = {
      {"lisen = ':1'", "spool.toml:2: lisen: unknown key; the keys are data-dir, listen"},
      {"[pool.fast]", "spool.toml:2: pool: unknown key"},
      {"listen = 7070", "spool.toml:2: listen: expected HOST:PORT in quotes"},
      {"listen = [':1']", "spool.toml:2: listen: expected HOST:PORT in quotes"},
      {"tls-name = ['a', 1]", "spool.toml:2: tls-name: expected NAME in quotes, or a list"},
      {"plaintext = 'no'", "spool.toml:2: plaintext: expected true or false"},
      {"drain-timeout = '8'", "spool.toml:2: drain-timeout: \"8\": expected a duration"},
      {"data_dir = '~/spool'", "spool.toml:2: data_dir: \"~/spool\": only a shell expands ~"},
      {"log_level = 'info'", "spool.toml:2: log_level: given twice"},
      {"listen = localhost", "spool.toml:2: not valid TOML"}};
  for (const auto& [line, message] : mistakes) {
    Configure("log-level = 'info'\n" + line + "\n");
    EXPECT_THAT(Refusal(), HasSubstr(message));
  }
}

TEST_F(OptionsTest, TokenInTheFileIsRefusedAndNotRepeated) {
  Configure("token = 'hunter2'");
  EXPECT_THAT(Refusal(), AllOf(HasSubstr("token-file"), Not(HasSubstr("hunter2"))));
}

TEST_F(OptionsTest, WrongUsageNamesItsSource) {
  EXPECT_THAT(Refusal({"--lisen"}), HasSubstr("--lisen"));
  EXPECT_THAT(Refusal({"--listen"}), HasSubstr("--listen"));
  EXPECT_THAT(Refusal({"--plugin-dir", "/a", "stray"}), HasSubstr("stray"));
  EXPECT_THAT(Refusal({"--log-level", "loud"}), HasSubstr("--log-level: \"loud\""));
  EXPECT_THAT(Refusal({"--drain-timeout=-1s"}), HasSubstr("expected a duration"));
  EXPECT_THAT(Refusal({"--drain-timeout=inf"}), HasSubstr("expected a duration"));
  EXPECT_THAT(Refusal({"--config", scratch_.path() / "none"}), HasSubstr("none: No such file"));
  EXPECT_THAT(Refusal({"--tls-key", "k"}), HasSubstr("go together"));
  EXPECT_THAT(Refusal({"--tls-key=k", "--tls-cert=c", "--plaintext"}), HasSubstr("turns TLS off"));
  EXPECT_THAT(Refusal({"--tls-key=k", "--tls-cert=c", "--tls-name=n"}), HasSubstr("--tls-name"));
  variables_["SPOOL_METRICS"] = "7071";
  EXPECT_THAT(Refusal(), HasSubstr("SPOOL_METRICS: \"7071\": expected HOST:PORT"));
}

TEST(AddressTest, ReadsEachForm) {
  EXPECT_EQ(Address::Parse("localhost:0")->ToString(), "localhost:0");
  EXPECT_EQ(Address::Parse(":65535")->ToString(), "0.0.0.0:65535");
  EXPECT_EQ(Address::Parse("[::1]:7070")->host, "::1");
  EXPECT_EQ(Address::Parse("[::1]:7070")->ToString(), "[::1]:7070");
}

TEST(AddressTest, RefusesOtherText) {
  for (const char* text : {"7070", "host", "host:", "host:65536", "host:-1", "::1:7070", "[::1]",
                           "http://host:80", "unix:/run/spool.sock"}) {
    EXPECT_FALSE(Address::Parse(text).ok()) << text;
  }
}

}  // namespace
}  // namespace spool::server
