#include "donky-core/monitor/cgroup.h"

#include <algorithm>
#include <cstdint>
#include <fstream>

#include "donky-core/monitor/quota.h"

namespace donky {
namespace {

// In a container the mount may start at any ancestor, so all are tried.
size_t LeastLimit(const std::string& mount, std::string group,
                  const char* file) {
  size_t least = SIZE_MAX;
  for (;;) {
    least = std::min(least, ReadLimit((mount + group + file).c_str(), least));
    const size_t slash = group.rfind('/');
    if (slash == std::string::npos) return least;
    group.resize(slash);
  }
}

size_t Limit(const std::string& root, const std::string& controller,
             const char* file_in_v2, const char* file_in_v1) {
  const std::string mount = root + "/sys/fs/cgroup/";
  size_t least = SIZE_MAX;
  std::ifstream groups(root + "/proc/self/cgroup");
  for (std::string id, controllers, group;
       std::getline(groups, id, ':') &&
       std::getline(groups, controllers, ':') && std::getline(groups, group);) {
    if (controllers.empty()) {
      least = std::min(least, LeastLimit(mount, group, file_in_v2));
    } else if (("," + controllers + ",").find("," + controller + ",") !=
               std::string::npos) {
      least =
          std::min(least, LeastLimit(mount + controllers, group, file_in_v1));
    }
  }
  return least;
}

}  // namespace

size_t CgroupMemoryLimit(const std::string& root) {
  return Limit(root, "memory", "/memory.max", "/memory.limit_in_bytes");
}

size_t CgroupTaskLimit(const std::string& root) {
  return Limit(root, "pids", "/pids.max", "/pids.max");
}

}  // namespace donky
