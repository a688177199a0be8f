// Changing plugins and their settings while they serve.

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "tests/server/plugins/plugin_test.h"

namespace spool::server {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Kind = PluginChange::Kind;

testing::Matcher<PluginChange> Is(Kind kind) { return testing::Field(&PluginChange::kind, kind); }

testing::Matcher<PluginChange> IsRefused(const std::string& reason) {
  return testing::AllOf(Is(Kind::kRefused),
                        testing::Field(&PluginChange::reason, HasSubstr(reason)));
}

class ReloadTest : public PluginTest {
 protected:
  ReloadTest() {
    unsetenv(jealous_trace_.c_str());
    Put("versioned_1.so");
    Start({.program = TRIAL_PROGRAM});
  }

  void Start(const TrialOptions& trial) {
    catalog_ = PluginCatalog::Load({.directories = {directory_}, .trial = trial}).value();
  }

  // Writes over the file in place, as cp does.
  void PutBytes(const std::string& bytes, const std::string& as = "plugin.so") {
    std::ofstream(directory_ / as) << bytes;
  }
  void Put(const std::string& fixture, const std::string& as = "plugin.so") {
    PutBytes(ReadFile(Fixture(fixture)), as);
  }

  std::vector<PluginChange> Reload() { return catalog_->Reload(settings_).value(); }

  PluginSettings settings_;
  // The variable that jealous.so sets in a process that links it.
  const std::string jealous_trace_ = "JEALOUS_" + std::to_string(getpid());
};

TEST_F(ReloadTest, ARunningTaskEndsOnTheOldCodeAndTheSameTypeThenRunsTheNew) {
  const TaskType* hold = catalog_->Find("hold");
  const std::string gate = directory_ / "gate";
  std::jthread running([&] { EXPECT_THAT(Run("hold", gate), Gives("1")); });
  reporter_.reports.wait(0);
  Put("versioned_2.so");
  EXPECT_THAT(Reload(), ElementsAre(Is(Kind::kLoaded)));
  PutBytes("", "gate");
  running.join();
  EXPECT_EQ(reporter_.version, "1");

  EXPECT_EQ(catalog_->Find("hold"), hold);
  EXPECT_THAT(Run("hold", gate), Gives("2"));
  EXPECT_EQ(reporter_.version, "2");
}

TEST_F(ReloadTest, NewCodeHasFreshStaticVariablesEvenInAnInlineFunction) {
  EXPECT_THAT(Run("calls", ""), Gives("1:1"));
  EXPECT_THAT(Run("calls", ""), Gives("1:2"));
  Put("versioned_2.so");
  EXPECT_THAT(Reload(), ElementsAre(Is(Kind::kLoaded)));
  EXPECT_THAT(Run("calls", ""), Gives("2:1"));
}

TEST_F(ReloadTest, EachContentIsLoadedOnce) {
  EXPECT_THAT(Run("calls", ""), Gives("1:1"));
  Put("versioned_1.so");
  EXPECT_THAT(Reload(), IsEmpty());
  Put("versioned_2.so");
  Reload();
  Put("versioned_1.so");
  EXPECT_THAT(Reload(), ElementsAre(Is(Kind::kLoaded)));
  EXPECT_THAT(Run("calls", ""), Gives("1:2"));
}

TEST_F(ReloadTest, ATypeThatIsGoneCannotBeFoundButStillRunsForThoseWhoHaveIt) {
  const TaskType* only = catalog_->Find("only-1");
  Put("versioned_2.so");
  Reload();
  EXPECT_THAT(catalog_->Names(), ElementsAre("calls", "hold", "only-2", "version"));
  fs::remove(directory_ / "plugin.so");
  EXPECT_THAT(Reload(), ElementsAre(Is(Kind::kRemoved)));
  EXPECT_THAT(catalog_->Names(), IsEmpty());
  EXPECT_EQ(catalog_->Find("only-1"), nullptr);
  std::string output;
  EXPECT_EQ(only->Run({.max_output_bytes = 1}, output), Verdict::kSucceeded);
  EXPECT_EQ(output, "1");
}

TEST_F(ReloadTest, AnUpgradeMayRenameTheFile) {
  fs::remove(directory_ / "plugin.so");
  Put("versioned_2.so", "newer.so");
  EXPECT_THAT(Reload(), ElementsAre(Is(Kind::kLoaded), Is(Kind::kRemoved)));
  EXPECT_THAT(Run("version", ""), Gives("2"));
}

TEST_F(ReloadTest, WhatServesWinsAClashWhateverTheOrder) {
  Put("configured_a.so", "a.so");
  Put("versioned_2.so", "b.so");
  settings_["a"]["type"] = "version";
  EXPECT_THAT(Reload(), ElementsAre(IsRefused("the task type 'version' is taken by"),
                                    IsRefused("the plugin name 'versioned' is taken by")));
  EXPECT_THAT(Run("version", ""), Gives("1"));
  EXPECT_EQ(catalog_->Refusals().size(), 2);
}

TEST_F(ReloadTest, NoCodeOfTheLoserOfAClashRunsInThisProcess) {
  Put("jealous.so", "z.so");
  settings_["jealous"]["type"] = "version";
  EXPECT_THAT(Reload(), ElementsAre(IsRefused("the task type 'version' is taken by")));
  EXPECT_EQ(std::getenv(jealous_trace_.c_str()), nullptr);
}

TEST_F(ReloadTest, TheLoserOfAClashIsToldIfItWouldWinAtTheNextStart) {
  Put("versioned_2.so", "a.so");
  Put("versioned_2.so", "z.so");
  EXPECT_THAT(Reload(),
              ElementsAre(IsRefused("next start"), testing::Not(IsRefused("next start"))));
}

TEST_F(ReloadTest, OfTwoNewPluginsThatAreFatalTogetherTheSecondIsRefused) {
  Put("jealous.so", "a.so");
  Put("jealous.so", "b.so");
  EXPECT_THAT(Reload(), ElementsAre(Is(Kind::kLoaded), IsRefused("SIGABRT")));
}

TEST_F(ReloadTest, TwoPluginsMaySwapTheirTypes) {
  Put("configured_a.so", "a.so");
  Put("configured_b.so", "b.so");
  settings_ = {{"a", {{"type", "left"}}}, {"b", {{"type", "right"}}}};
  Reload();
  std::swap(settings_["a"], settings_["b"]);
  EXPECT_THAT(Reload(), ElementsAre(Is(Kind::kLoaded), Is(Kind::kLoaded)));
  EXPECT_THAT(Run("left", ""), Gives("b 80 0.5 0"));
}

TEST_F(ReloadTest, SettingsAreCheckedAndOnlyTheirOwnPluginIsLoadedAgain) {
  Put("configured_a.so", "a.so");
  EXPECT_THAT(Reload(), ElementsAre(IsRefused("plugins.a.type is missing from the config file")));
  settings_["a"] = {{"type", "show"}, {"port", "443"}, {"ratio", "2"}, {"verbose", "true"}};
  EXPECT_THAT(Reload(), ElementsAre(Is(Kind::kLoaded)));
  const auto good = settings_;
  for (const auto& [key, reason] : {std::pair{"port", "must be a whole number from 0 to 65535"},
                                    {"ratio", "must be a number"},
                                    {"verbose", "must be true or false"}}) {
    settings_ = good;
    settings_["a"][key] = "65536x";
    EXPECT_THAT(Reload(), ElementsAre(IsRefused(reason)));
    EXPECT_THAT(Run("show", ""), Gives("a 443 2 1"));
  }
}

TEST_F(ReloadTest, ASettingThatNothingReadsIsPointedOut) {
  settings_ = {{"versioned", {{"sufix", "!"}}}, {"absent", {{"key", ""}}}};
  Reload();
  EXPECT_THAT(log_.str(), HasSubstr("has no use for its setting 'sufix'"));
  EXPECT_THAT(log_.str(), HasSubstr("settings for the plugin 'absent', which is not loaded"));
}

TEST_F(ReloadTest, AnUnreadableDirectoryChangesNothing) {
  fs::remove_all(directory_);
  EXPECT_FALSE(catalog_->Reload({}).ok());
  EXPECT_THAT(Run("version", ""), Gives("1"));
}

TEST_F(ReloadTest, ASetUpThatEndsItsProcessIsRefused) {
  Put("faulty.so");
  for (const auto& [fault, reason] : {std::pair{"abort", "loading it ends in SIGABRT"},
                                      {"exit", "loading it ends in an exit with status 0"},
                                      {"wild table", "loading it ends in "}}) {
    setenv("PLUGIN_FAULT", fault, /*replace=*/1);
    EXPECT_THAT(Reload(), ElementsAre(IsRefused(reason)));
    EXPECT_THAT(Run("version", ""), Gives("1"));
  }
}

TEST_F(ReloadTest, ASetUpThatHangsIsRefused) {
  Put("faulty.so");
  setenv("PLUGIN_FAULT", "hang", /*replace=*/1);
  Start({.program = TRIAL_PROGRAM, .timeout = std::chrono::milliseconds(50)});
  EXPECT_THAT(catalog_->Refusals(), ElementsAre(IsRefused("it did not load within 50ms")));
}

TEST_F(ReloadTest, APluginThatIsFatalOnlyBesideItsOldVersionIsRefused) {
  Put("jealous.so");
  Reload();
  PutBytes(ReadFile(Fixture("jealous.so")) + "changed");
  EXPECT_THAT(Reload(), ElementsAre(IsRefused("SIGABRT")));
  EXPECT_THAT(Run("jealous", ""), Gives("alone"));
}

TEST_F(ReloadTest, AnUnfinishedCopyOrOneForAnotherProcessorIsRefused) {
  const std::string whole = ReadFile(Fixture("versioned_2.so"));
  std::mt19937 random(1);
  for (int i = 0; i < 20; ++i) {
    std::string part = whole.substr(0, 64 + random() % (whole.size() - 200));
    if (i % 2 == 0) part.resize(whole.size());  // As a download that has reserved its space.
    PutBytes(part);
    EXPECT_THAT(Reload(), ElementsAre(IsRefused("truncated"))) << i;
  }
  PutBytes(std::string(whole).replace(18, 2, "\x15\0", 2));
  EXPECT_THAT(Reload(), ElementsAre(IsRefused("another kind of processor")));
  EXPECT_THAT(Run("version", ""), Gives("1"));
}

TEST_F(ReloadTest, TasksAndLookUpsRaceWithReloads) {
  const auto work = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::string output;
      ASSERT_EQ(catalog_->Find("version")->Run({.max_output_bytes = 1}, output),
                Verdict::kSucceeded);
      ASSERT_TRUE(output == "1" || output == "2") << output;
      ASSERT_EQ(catalog_->List().size(), 1);
    }
  };
  const std::jthread first(work);
  const std::jthread second(work);
  for (int i = 0; i < 20; ++i) {
    const std::string version = i % 2 == 0 ? "2" : "1";
    Put("versioned_" + version + ".so");
    Reload();
    EXPECT_THAT(Run("version", ""), Gives(version));
  }
}

}  // namespace
}  // namespace spool::server
