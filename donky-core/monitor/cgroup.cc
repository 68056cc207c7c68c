#include "donky-core/monitor/cgroup.h"

#include <algorithm>
#include <cstdint>
#include <fstream>

#include "donky-core/monitor/quota.h"

namespace donky {
namespace {

struct Group {
  std::string directory;
  bool version2;
};

// In a container the mount may start at any ancestor, so all are listed.
std::vector<Group> GroupsOf(const std::string& root,
                            const std::string& controller) {
  std::vector<Group> groups;
  std::ifstream lines(root + "/proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
       std::getline(lines, path);) {
    if (!controllers.empty() &&
        ("," + controllers + ",").find("," + controller + ",") ==
            std::string::npos) {
      continue;
    }
    std::string mount = root + "/sys/fs/cgroup/";
    mount += controllers;
    if (path == "/") path.clear();
    for (size_t end = path.size(); end != std::string::npos;
         end = path.rfind('/')) {
      path.resize(end);
      groups.push_back({mount + path, controllers.empty()});
    }
  }
  return groups;
}

}  // namespace

size_t CgroupTaskLimit(const std::string& root) {
  size_t least = SIZE_MAX;
  for (const Group& group : GroupsOf(root, "pids")) {
    least = std::min(least, ReadLimit(group.directory + "/pids.max", least));
  }
  return least;
}

std::vector<MemoryLevel> CgroupMemory(size_t below, const std::string& root) {
  std::vector<MemoryLevel> levels;
  for (const auto& [directory, version2] : GroupsOf(root, "memory")) {
    const std::string file = directory + "/memory.";
    const size_t limit =
        ReadLimit(file + (version2 ? "max" : "limit_in_bytes"), SIZE_MAX);
    if (limit >= below) continue;
    size_t used =
        ReadLimit(file + (version2 ? "current" : "usage_in_bytes"), 0);
    // Shared memory is on neither list of files.
    const std::string stat = ReadText(file + "stat");
    for (const std::string name :
         {"active_file", "inactive_file", "slab_reclaimable"}) {
      used -= std::min(used, FieldOf(stat, version2 ? name : "total_" + name));
    }
    levels.push_back({limit, limit - std::min(limit, used)});
  }
  return levels;
}

}  // namespace donky
