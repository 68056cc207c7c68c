// The limits that Linux's control groups put on this process.
#ifndef DONKY_MONITOR_CGROUP_H_
#define DONKY_MONITOR_CGROUP_H_

#include <cstddef>
#include <string>
#include <vector>

namespace donky {

// Both look at the process's cgroup and its ancestors, under version 1 or 2.
// /proc and /sys are looked for in `root`.

// The least limit, or else SIZE_MAX.
size_t CgroupTaskLimit(const std::string& root = "");

// In bytes. `available` includes what the kernel can take back from its caches.
struct MemoryLevel {
  size_t total;
  size_t available;
};

// One for each group whose limit is less than `below`.
std::vector<MemoryLevel> CgroupMemory(size_t below,
                                      const std::string& root = "");

}  // namespace donky

#endif  // DONKY_MONITOR_CGROUP_H_
