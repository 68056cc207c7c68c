#include "donky-core/backends/spaces/memory-room.h"

#include <algorithm>
#include <fstream>

namespace donky::spaces {
namespace {

// The least limit of a cgroup and its ancestors.
size_t LeastLimit(const char* mount, std::string group, const char* file) {
  size_t least = SIZE_MAX;
  for (;;) {
    least = std::min(least, ReadLimit((mount + group + file).c_str(), least));
    const size_t slash = group.rfind('/');
    if (slash == std::string::npos) return least;
    group.resize(slash);
  }
}

size_t UsableMemory() {
  size_t usable = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * kPageSize;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string id, controllers, group;
       std::getline(groups, id, ':') &&
       std::getline(groups, controllers, ':') && std::getline(groups, group);) {
    if (controllers.empty()) {
      usable =
          std::min(usable, LeastLimit("/sys/fs/cgroup", group, "/memory.max"));
    } else if (controllers == "memory") {
      usable = std::min(usable, LeastLimit("/sys/fs/cgroup/memory", group,
                                           "/memory.limit_in_bytes"));
    }
  }
  return usable;
}

}  // namespace

const Room& MemoryRoom() {
  // Never destroyed, because other threads may be using it at exit.
  static const auto& room =
      *new Room(UsableMemory() / (6 * kMiB), "spaces",
                "one for each 6 MiB of RAM, or of the cgroup's memory limit");
  return room;
}

}  // namespace donky::spaces
