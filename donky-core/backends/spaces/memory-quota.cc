#include "donky-core/backends/spaces/memory-quota.h"

#include <algorithm>

#include "donky-core/monitor/cgroup.h"

namespace donky::spaces {
namespace {

size_t UsableMemory() {
  const auto ram = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * kPageSize;
  return std::min(ram, CgroupMemoryLimit());
}

}  // namespace

const Quota& MemoryQuota() {
  // Never destroyed, because other threads may be using it at exit.
  static const auto& quota =
      *new Quota(UsableMemory() / (6 * kMiB), "spaces",
                 "one for each 6 MiB of RAM, or of the cgroup's memory limit");
  return quota;
}

}  // namespace donky::spaces
