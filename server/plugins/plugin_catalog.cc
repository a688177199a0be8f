#include "server/plugins/plugin_catalog.h"

#include <algorithm>
#include <atomic>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/plugins/crash_guard.h"
#include "server/plugins/plugin_text.h"
#include "server/status_macros.h"
#include "spdlog/spdlog.h"

namespace spool::server {
namespace {

namespace fs = std::filesystem;
using Kind = PluginChange::Kind;

absl::StatusOr<std::vector<fs::path>> PluginFiles(const fs::path& directory) {
  std::vector<fs::path> files;
  try {
    for (const fs::directory_entry& entry : fs::directory_iterator(directory)) {
      if (entry.path().extension() == ".so") files.push_back(fs::absolute(entry.path()));
    }
  } catch (const fs::filesystem_error& error) {
    return absl::ErrnoToStatus(error.code().value(),
                               "cannot read the plugin directory " + directory.string());
  }
  std::ranges::sort(files);
  return files;
}

// Whether installing `candidate` would overwrite `file`. Nobody installs among the bundled plugins.
bool Replaces(const fs::path& candidate, const fs::path& file) {
  std::error_code ignored;
  return file.filename() == candidate.filename() &&
         (file.parent_path() != BundledPluginDirectory() ||
          fs::equivalent(file, candidate, ignored));
}

const PluginInfo* InfoOf(const PluginVersion* version) {
  return version == nullptr ? nullptr : &version->plugin.info;
}

// The names that no two plugins may share, as a message would put them.
std::vector<std::string> ClaimsOf(const PluginVersion* version) {
  if (version == nullptr) return {};
  const PluginInfo& info = version->plugin.info;
  std::vector claims = {absl::StrCat("the plugin name '", info.name, "'")};
  for (const PluginInfo::Type& type : info.types) {
    claims.push_back(absl::StrCat("the task type '", type.name, "'"));
  }
  return claims;
}

void Log(const PluginChange& change) {
  const auto name = [](const PluginInfo* plugin) {
    return ToLogText(absl::StrCat(plugin->name, " ", plugin->version));
  };
  const std::string path = ToLogText(change.path);
  if (change.kind == Kind::kLoaded) {
    spdlog::info("loaded the plugin {} from {}", name(change.plugin), path);
  } else if (change.kind == Kind::kRemoved) {
    spdlog::info("removed the plugin {}, since {} is gone", name(change.previous), path);
  } else {
    spdlog::error("refused the plugin {}: {}{}", path, ToLogText(change.reason),
                  change.plugin == nullptr ? "" : "; " + name(change.plugin) + " still serves");
  }
}

}  // namespace

// The lasting face of a task type, which leads each run to the newest code.
class PluginCatalog::Route final : public TaskType {
 public:
  explicit Route(const Options& options) : isolated_(options.isolated), guard_(options.guard) {}

  void LeadTo(const PluginVersion& version, size_t index) {
    const Target& target = targets_.try_emplace(&version, Target{version, index}).first->second;
    target_.store(&target, std::memory_order_release);
  }

  bool offered() const { return !target_.load()->version.image.superseded; }

  Verdict Run(const Invocation& invocation, std::string& output) const noexcept override {
    const auto& [version, index] = *target_.load(std::memory_order_acquire);
    if (invocation.reporter != nullptr)
      invocation.reporter->SetVersion(version.plugin.info.version);
    if (invocation.sandbox.isolation == Isolation::kProcess) {
      return isolated_->Run(version.image, index, invocation, output);
    }
    const TaskType& type = *version.plugin.types[index];
    if (guard_ == nullptr) return type.Run(invocation, output);
    return guard_->Run(type, version.digest[0] + index, invocation, output);
  }

 private:
  struct Target {
    const PluginVersion& version;
    size_t index;
  };

  IsolatedRunner* const isolated_;
  CrashGuard* const guard_;
  std::atomic<const Target*> target_ = nullptr;
  std::map<const PluginVersion*, Target> targets_;  // A run may still be reading any of them.
};

// One file during a reload.
struct PluginCatalog::File {
  void Refuse(std::string why) {
    after = before;
    reason = std::move(why);
  }

  fs::path path;
  PluginVersion* before = nullptr;
  PluginVersion* after = nullptr;
  std::string reason;
};

PluginCatalog::PluginCatalog(Options options) : options_(std::move(options)) {}

PluginCatalog::~PluginCatalog() = default;

absl::StatusOr<std::unique_ptr<PluginCatalog>> PluginCatalog::Load(Options options) {
  std::unique_ptr<PluginCatalog> catalog(new PluginCatalog(std::move(options)));
  SPOOL_RETURN_IF_ERROR(catalog->Reload(catalog->options_.settings).status());
  return catalog;
}

absl::StatusOr<std::vector<PluginChange>> PluginCatalog::Reload(const PluginSettings& settings) {
  const std::lock_guard lock(reload_mutex_);
  SPOOL_ASSIGN_OR_RETURN(std::vector<File> files, ExamineFiles(settings));
  // Each round takes one file back to what it served before, and those did not clash. Only when no
  // clash is left is one loaded, so that no code of a loser runs here.
  while (RefuseOneClash(files) || LoadOne(files, settings)) {
  }
  versions_.ForgetUnloaded();
  std::vector<PluginChange> changes = Serve(files);
  std::ranges::for_each(changes, Log);
  const std::vector<PluginInfo> plugins = List();
  for (const auto& [name, table] : settings) {
    if (std::ranges::count(plugins, name, &PluginInfo::name) > 0) continue;
    spdlog::warn("there are settings for the plugin '{}', which is not loaded", ToLogText(name));
  }
  return changes;
}

absl::StatusOr<std::vector<PluginCatalog::File>> PluginCatalog::ExamineFiles(
    const PluginSettings& settings) {
  std::vector<File> files;
  for (const fs::path& directory : options_.directories) {
    SPOOL_ASSIGN_OR_RETURN(const std::vector<fs::path> paths, PluginFiles(directory));
    for (const fs::path& path : paths) {
      if (Replaces(options_.candidate, path)) continue;
      if (std::ranges::count(files, path, &File::path) == 0) files.push_back({.path = path});
    }
  }
  if (!options_.candidate.empty()) files.push_back({.path = options_.candidate});

  // At the start the bundled plugins are as sound as the daemon, and trials would only delay it.
  const fs::path trusted = serving_.empty() ? BundledPluginDirectory() : fs::path();
  for (File& file : files) {
    if (serving_.contains(file.path)) file.before = serving_.at(file.path);
    const absl::StatusOr<PluginVersion*> version = versions_.Examine(
        file.path, settings, file.path.parent_path() == trusted ? TrialOptions() : options_.trial);
    if (version.ok()) {
      file.after = *version;
    } else {
      file.Refuse(std::string(version.status().message()));
    }
  }
  return files;
}

// The file that serves a name already keeps it, and otherwise the first that claims it.
bool PluginCatalog::RefuseOneClash(std::vector<File>& files) {
  std::map<std::string, const File*> owners;
  for (const File& file : files) {
    const std::vector<std::string> held = ClaimsOf(file.before);
    for (const std::string& claim : ClaimsOf(file.after)) {
      if (std::ranges::count(held, claim) > 0) owners[claim] = &file;
    }
  }
  for (File& file : files) {
    for (const std::string& claim : ClaimsOf(file.after)) {
      const File* owner = owners.try_emplace(claim, &file).first->second;
      if (owner == &file) continue;
      file.Refuse(absl::StrCat(
          claim, " is taken by ", owner->path.string(), "; rename or remove one of them",
          &file < owner ? " before the next start, when this file would win, since it comes first"
                        : ""));
      return true;
    }
  }
  return false;
}

bool PluginCatalog::LoadOne(std::vector<File>& files, const PluginSettings& settings) {
  for (File& file : files) {
    if (file.after == nullptr || file.after->loaded()) continue;
    const absl::Status status = PluginVersions::Load(*file.after, settings);
    if (!status.ok()) file.Refuse(std::string(status.message()));
    return true;
  }
  return false;
}

std::vector<PluginChange> PluginCatalog::Serve(const std::vector<File>& files) {
  const std::lock_guard lock(mutex_);
  std::vector<PluginChange> changes;
  auto formerly = std::exchange(serving_, {});
  refusals_.clear();
  for (const File& file : files) {
    const PluginChange change{.kind = file.reason.empty() ? Kind::kLoaded : Kind::kRefused,
                              .path = ToUtf8(file.path.native()),
                              .plugin = InfoOf(file.after),
                              .previous = InfoOf(file.before),
                              .reason = ToUtf8(file.reason)};
    if (change.kind == Kind::kRefused) refusals_.push_back(change);
    if (change.kind == Kind::kRefused || file.after != file.before) changes.push_back(change);
    if (file.after == nullptr) continue;

    serving_[file.path] = file.after;
    file.after->image.superseded = false;
    for (size_t i = 0; i < change.plugin->types.size(); ++i) {
      std::unique_ptr<Route>& route = routes_[change.plugin->types[i].name];
      if (route == nullptr) route = std::make_unique<Route>(options_);
      route->LeadTo(*file.after, i);
    }
  }
  for (const auto& [path, version] : formerly) {
    const auto now = serving_.find(path);
    if (now == serving_.end() || now->second != version) version->image.superseded = true;
    if (now != serving_.end()) continue;
    changes.push_back(
        {.kind = Kind::kRemoved, .path = InfoOf(version)->path, .previous = InfoOf(version)});
  }
  return changes;
}

const TaskType* PluginCatalog::Find(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  const auto found = routes_.find(name);
  return found != routes_.end() && found->second->offered() ? found->second.get() : nullptr;
}

std::vector<std::string> PluginCatalog::Names() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  for (const auto& [name, route] : routes_) {
    if (route->offered()) names.push_back(name);
  }
  return names;
}

std::vector<PluginInfo> PluginCatalog::List() const {
  const std::lock_guard lock(mutex_);
  std::vector<PluginInfo> plugins;
  plugins.reserve(serving_.size());
  for (const auto& [path, version] : serving_) plugins.push_back(version->plugin.info);
  std::ranges::sort(plugins, {}, &PluginInfo::name);
  return plugins;
}

std::vector<PluginChange> PluginCatalog::Refusals() const {
  const std::lock_guard lock(mutex_);
  return refusals_;
}

fs::path BundledPluginDirectory() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / SPOOL_BUNDLED_PLUGIN_DIR;
}

}  // namespace spool::server
