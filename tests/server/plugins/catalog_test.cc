// Finding, loading and refusing plugins.

#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <utility>

#include "tests/server/plugins/plugin_test.h"

namespace spool::server {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

class CatalogTest : public PluginTest {
 protected:
  // Expects that the directory adds nothing to the bundled plugins, and that the log says why.
  void ExpectRefused(const std::string& file, const std::string& reason) {
    log_.str("");
    Load();
    EXPECT_THAT(catalog_->Names(), ElementsAre("command", "echo", "fail", "gunzip", "gzip",
                                               "sha256", "sleep", "sort", "wordcount"));
    EXPECT_THAT(Run("echo", "still here"), Gives("still here"));
    EXPECT_THAT(log_.str(),
                HasSubstr("refused the plugin " + (directory_ / file).string() + ": " + reason));
  }
};

TEST_F(CatalogTest, ListsWhatAPluginDeclares) {
  Install("plain.so");
  std::ofstream(directory_ / "notes.txt") << "not a plugin, and not named like one";
  catalog_ = PluginCatalog::Load({.directories = {directory_}}).value();
  EXPECT_THAT(
      catalog_->List(),
      ElementsAre(FieldsAre("plain", "2.1", (directory_ / "plain.so").string(),
                            ElementsAre(FieldsAre("upper", "Gives its input in capitals."),
                                        FieldsAre("careless", ""), FieldsAre("tour", "")))));
  EXPECT_THAT(catalog_->Names(), ElementsAre("careless", "tour", "upper"));
  EXPECT_EQ(catalog_->Find("echo"), nullptr);
  EXPECT_THAT(log_.str(), testing::Not(HasSubstr("refused")));
}

TEST_F(CatalogTest, AMissingDirectoryIsAnError) {
  const auto catalog = PluginCatalog::Load({.directories = {directory_ / "absent"}});
  EXPECT_THAT(catalog.status().ToString(), AllOf(HasSubstr("absent"), HasSubstr("No such file")));
}

TEST_F(CatalogTest, RefusesWhatIsNoSharedObject) {
  const fs::path file = directory_ / "bad.so";
  std::ofstream(file) << "";
  ExpectRefused("bad.so", "it is not a 64-bit shared object");
  std::ofstream(file) << std::string(1000, 'x');
  ExpectRefused("bad.so", "it is not a 64-bit shared object");
  fs::remove(file);
  ASSERT_EQ(mkfifo(file.c_str(), 0600), 0);
  ExpectRefused("bad.so", "it is not a regular file");
  fs::remove(file);
  fs::create_symlink("absent", file);
  ExpectRefused("bad.so", "cannot read it: No such file");
}

TEST_F(CatalogTest, RefusesAHalfCopiedPlugin) {
  for (const size_t size : {100, 1000, 5000, 9000}) {
    std::ofstream(directory_ / "cut.so") << ReadFile(Fixture("probe.so")).substr(0, size);
    ExpectRefused("cut.so", "it is truncated");
  }
}

TEST_F(CatalogTest, RefusesALibraryThatIsNoPlugin) {
  Install("no_entry.so");
  ExpectRefused("no_entry.so", "it does not export spool_plugin_v1");
}

TEST_F(CatalogTest, RefusesAPluginWhoseSetUpThrows) {
  Install("throwing_setup.so");
  ExpectRefused("throwing_setup.so", "its set-up failed: no licence file");
}

TEST_F(CatalogTest, RefusesTheWholeOfAPluginWithAFaultOrAClash) {
  Install("faulty.so");
  const std::string basic = BundledPluginDirectory() / "basic.so";
  const std::pair<std::string, std::string> reasons[] = {
      {"no table", "its set-up failed"},
      {"short table", "its table is incomplete"},
      {"bad name", "'two\\x0alines' is no name for a plugin"},
      {"no version", "give it a version"},
      {"other settings", "it asks for the settings of 'first', which is not its name"},
      {"no types", "it declares no task type"},
      {"null type", "a task type is incomplete"},
      {"short type", "a task type is incomplete"},
      {"no function", "a task type is incomplete"},
      {"empty type name", "'' is no name for a task type"},
      {"repeated type", "it declares the task type 'first' twice"},
      {"taken type", "the task type 'echo' is taken by " + basic},
      {"taken name", "the plugin name 'spool-basic' is taken by " + basic},
  };
  for (const auto& [fault, reason] : reasons) {
    SCOPED_TRACE(fault);
    setenv("PLUGIN_FAULT", fault.c_str(), /*replace=*/1);
    ExpectRefused("faulty.so", reason);
  }
}

TEST_F(CatalogTest, OverwritingALoadedFileDisturbsNothing) {
  Install("probe.so");
  Load();
  std::ofstream(directory_ / "probe.so") << "gone";
  EXPECT_THAT(Run("fibonacci", "10"), Gives("55"));
}

TEST_F(CatalogTest, EachLoadHasItsOwnStaticVariables) {
  Install("probe.so");
  for (int load = 0; load < 2; ++load) {
    Load();
    EXPECT_THAT(Run("count", ""), Gives("1"));
    EXPECT_THAT(Run("count", ""), Gives("2"));
  }
}

TEST_F(CatalogTest, FindsAPluginsOwnLibraryBesideIt) {
  Install("dependent.so");
  ExpectRefused("dependent.so", "libfixture_library.so: cannot open shared object file");
  fs::create_directory(directory_ / "lib");
  fs::copy(Fixture("libfixture_library.so"), directory_ / "lib");
  Load();
  EXPECT_THAT(Run("greet", ""), Gives("hello from the library"));
}

}  // namespace
}  // namespace spool::server
