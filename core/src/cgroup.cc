#include "core/src/cgroup.h"

#include <fstream>
#include <optional>
#include <sstream>
#include <string>

namespace spool::internal {

namespace {

namespace fs = std::filesystem;

bool Lists(const std::string& comma_separated, std::string_view item) {
  return (',' + comma_separated + ',').find(std::string(",").append(item).append(",")) !=
         std::string::npos;
}

// Lines read "id:controllers:path". The v2 hierarchy is the one with no controllers.
std::optional<fs::path> OwnCgroup(std::string_view controller, const fs::path& root) {
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string id, controllers, path; std::getline(file, id, ':') &&
                                          std::getline(file, controllers, ':') &&
                                          std::getline(file, path);) {
    if (Lists(controllers, controller)) return path;
  }
  return std::nullopt;
}

}  // namespace

std::vector<fs::path> CgroupDirectories(std::string_view controller, const fs::path& root) {
  std::vector<fs::path> directories;
  std::ifstream mounts(root / "proc/self/mountinfo");
  // Lines read "id parent device subtree mount-point ... - type source options".
  for (std::string line; std::getline(mounts, line);) {
    const size_t separator = line.find(" - cgroup");
    if (separator == std::string::npos) continue;
    std::string skipped, subtree, mount_point, type, options;
    std::istringstream(line) >> skipped >> skipped >> skipped >> subtree >> mount_point;
    std::istringstream(line.substr(separator)) >> skipped >> type >> skipped >> options;
    const bool v2 = type == "cgroup2";
    if (!v2 && !Lists(options, controller)) continue;
    const std::optional<fs::path> own = OwnCgroup(v2 ? "" : controller, root);
    if (!own) continue;

    directories.push_back(root / fs::path(mount_point).relative_path());
    for (const fs::path& step : own->lexically_relative(subtree)) {
      if (step == "." || step == "..") break;
      directories.push_back(directories.back() / step);
    }
  }
  return directories;
}

}  // namespace spool::internal
