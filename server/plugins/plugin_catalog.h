#ifndef SPOOL_SERVER_PLUGINS_PLUGIN_CATALOG_H_
#define SPOOL_SERVER_PLUGINS_PLUGIN_CATALOG_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/engine/task_type.h"
#include "server/plugins/plugin_versions.h"

namespace spool::server {

class CrashGuard;

// What a reload did about one file. Every string is valid UTF-8.
struct PluginChange {
  enum class Kind : uint8_t { kLoaded, kRemoved, kRefused };

  Kind kind;
  std::string path;
  // What serves from the file now, and what did before. Null for nothing.
  const PluginInfo* plugin = nullptr;
  const PluginInfo* previous = nullptr;
  std::string reason;  // Of a refusal.
};

// The task types of the plugins in some directories. Any thread may use it.
class PluginCatalog : public TaskCatalog {
 public:
  struct Options {
    // Every *.so in each is a plugin. Of two new ones that clash the first is served, in the order
    // of the directories and then of the files' names.
    std::vector<std::filesystem::path> directories;
    // One more plugin, which stands in for any of the same file name that is not bundled.
    std::filesystem::path candidate;
    PluginSettings settings;
    TrialOptions trial;
    IsolatedRunner* isolated = nullptr;  // Needed if any task asks for process isolation.
    CrashGuard* guard = nullptr;         // For the tasks that run in this process.
  };

  // As an empty catalog after a Reload.
  static absl::StatusOr<std::unique_ptr<PluginCatalog>> Load(Options options);

  ~PluginCatalog() override;

  // Serves what the directories hold now, and logs and returns the changes. A directory that cannot
  // be read is an error, and changes nothing.
  //
  // A file that is no plugin, or that takes the name of another plugin or task type, is refused
  // whole, and what it held before goes on serving. A type that is gone can no longer be found, but
  // whoever has found it can still run its last code. Running tasks are not disturbed.
  absl::StatusOr<std::vector<PluginChange>> Reload(const PluginSettings& settings);

  const TaskType* Find(std::string_view name) const override;
  std::vector<std::string> Names() const override;

  // In order of name.
  std::vector<PluginInfo> List() const;

  // Those of the last reload.
  std::vector<PluginChange> Refusals() const;

 private:
  class Route;
  struct File;

  explicit PluginCatalog(Options options);

  absl::StatusOr<std::vector<File>> ExamineFiles(const PluginSettings& settings);
  static bool RefuseOneClash(std::vector<File>& files);
  static bool LoadOne(std::vector<File>& files, const PluginSettings& settings);
  std::vector<PluginChange> Serve(const std::vector<File>& files);

  const Options options_;

  std::mutex reload_mutex_;  // Held through a reload, which may take long, and taken first.
  PluginVersions versions_;

  mutable std::mutex mutex_;
  std::map<std::filesystem::path, PluginVersion*> serving_;  // Changed with both held.
  std::map<std::string, std::unique_ptr<Route>, std::less<>> routes_;
  std::vector<PluginChange> refusals_;
};

// Where the plugins that come with Spool are, relative to the running binary.
std::filesystem::path BundledPluginDirectory();

}  // namespace spool::server

#endif  // SPOOL_SERVER_PLUGINS_PLUGIN_CATALOG_H_
