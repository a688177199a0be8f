#ifndef SPOOL_TESTS_SERVER_PLUGINS_PLUGIN_TEST_H_
#define SPOOL_TESTS_SERVER_PLUGINS_PLUGIN_TEST_H_

#include <atomic>
#include <filesystem>
#include <fstream>
#include <memory>
#include <mutex>
#include <ostream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "server/engine/limits.h"
#include "server/plugins/plugin_catalog.h"
#include "spdlog/sinks/ostream_sink.h"
#include "spdlog/spdlog.h"
#include "spool/fork_join_pool.h"
#include "tests/server/scratch_directory.h"

namespace spool::server {

struct Ran {
  Verdict verdict;
  std::string output;

  friend std::ostream& operator<<(std::ostream& out, const Ran& ran) {
    return out << "verdict " << static_cast<int>(ran.verdict) << ", "
               << testing::PrintToString(ran.output.substr(0, 200));
  }
};

inline testing::Matcher<Ran> Ends(Verdict verdict, const testing::Matcher<std::string>& output) {
  return testing::FieldsAre(verdict, output);
}

inline testing::Matcher<Ran> Gives(const std::string& result) {
  return Ends(Verdict::kSucceeded, result);
}

inline testing::Matcher<Ran> FailsForGood(const std::string& words) {
  return Ends(Verdict::kPermanentError, testing::HasSubstr(words));
}

inline testing::Matcher<Ran> Stops() { return Ends(Verdict::kStopped, ""); }

inline std::string ReadFile(const std::filesystem::path& path) {
  std::ostringstream content;
  content << std::ifstream(path).rdbuf();
  return content.str();
}

// Keeps the last of what it is told.
struct LastReport final : Reporter {
  void SetVersion(const std::string& of_code) override {
    const std::lock_guard lock(mutex);
    version = of_code;
  }
  void ReportProgress(uint64_t done, uint64_t total, std::string_view message) override {
    progress = std::to_string(done) + "/" + std::to_string(total) + " " + std::string(message);
    ++reports;
    reports.notify_all();
  }

  std::mutex mutex;  // For tasks that run at once.
  std::string version;
  std::string progress;
  std::atomic<int> reports = 0;
};

// Gives each test a directory for plugins, and what it logs.
class PluginTest : public testing::Test {
 protected:
  PluginTest() {
    auto sink = std::make_shared<spdlog::sinks::ostream_sink_mt>(log_);
    spdlog::set_default_logger(std::make_shared<spdlog::logger>("", std::move(sink)));
    spdlog::set_pattern("%l: %v");
  }

  ~PluginTest() override { spdlog::default_logger()->sinks().clear(); }

  static std::filesystem::path Fixture(const std::string& file) { return FIXTURE_DIR "/" + file; }

  void Install(const std::string& file) { std::filesystem::copy(Fixture(file), directory_); }

  // Loads the bundled plugins and the test's own.
  void Load() {
    catalog_ = PluginCatalog::Load({.directories = {BundledPluginDirectory(), directory_}}).value();
  }

  Ran Run(std::string_view type, std::string_view input) { return Run(type, input, stop_.Token()); }

  Ran Run(std::string_view type, std::string_view input, StopToken stop) {
    const TaskType* code = catalog_->Find(type);
    if (code == nullptr) throw std::runtime_error("no such task type; the log has " + log_.str());
    Ran ran;
    ran.verdict = code->Run({.task_id = 77,
                             .input = input,
                             .stop = stop,
                             .max_output_bytes = limit_,
                             .attempt = 3,
                             .reporter = &reporter_},
                            ran.output);
    return ran;
  }

  Ran RunForked(std::string_view type, std::string_view input) {
    return pool_.Invoke([&] { return Run(type, input); });
  }

  const ScratchDirectory scratch_;
  const std::filesystem::path& directory_ = scratch_.path();
  std::ostringstream log_;
  std::unique_ptr<PluginCatalog> catalog_;
  size_t limit_ = kMaxOutputBytes;
  LastReport reporter_;
  StopSource stop_;
  ForkJoinPool pool_{{.parallelism = 3}};
};

}  // namespace spool::server

#endif  // SPOOL_TESTS_SERVER_PLUGINS_PLUGIN_TEST_H_
