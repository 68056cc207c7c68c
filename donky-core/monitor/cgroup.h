// The limits that Linux's control groups put on this process.
#ifndef DONKY_MONITOR_CGROUP_H_
#define DONKY_MONITOR_CGROUP_H_

#include <cstddef>
#include <string>

namespace donky {

// Each is the least limit of the process's cgroup and its ancestors, under
// version 1 or 2, or else SIZE_MAX. /proc and /sys are looked for in `root`.
size_t CgroupMemoryLimit(const std::string& root = "");
size_t CgroupTaskLimit(const std::string& root = "");

}  // namespace donky

#endif  // DONKY_MONITOR_CGROUP_H_
