#include "donky-core/monitor/quota.h"

#include <sys/resource.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "donky-core/monitor/cgroup.h"

namespace donky {

bool Quota::Take(size_t amount, Reservation* reservation,
                 donky_error* error) const {
  *reservation = Reservation(account_);
  return reservation->Resize(amount, overdraws_) || Refuse(error);
}

bool Quota::Refuse(donky_error* error) const {
  return Fail(error, DONKY_LIMIT, "domains may have %zu %s together, %s",
              account_->limit(), what_, source_);
}

std::string ReadText(const std::string& path) {
  std::string text;
  std::getline(std::ifstream(path), text, '\0');
  return text;
}

size_t ReadLimit(const std::string& path, size_t otherwise) {
  size_t limit = 0;
  return std::ifstream(path) >> limit ? limit : otherwise;
}

size_t FieldOf(const std::string& text, const std::string& name) {
  const size_t line = ("\n" + text).find("\n" + name + " ");
  if (line == std::string::npos) return 0;
  return strtoull(&text[line + name.size()], nullptr, 10);
}

size_t SoftLimit(int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

size_t MaxMapCount() { return ReadLimit("/proc/sys/vm/max_map_count", 65530); }

// Quotas are never destroyed, because other threads may be using them at exit.

const Quota& MappingQuota() {
  static const auto& quota =
      *new Quota(MaxMapCount() / 3, "mappings", "a third of vm.max_map_count");
  return quota;
}

const Quota& DescriptorQuota() {
  static const auto& quota =
      *new Quota(SoftLimit(RLIMIT_NOFILE) / 4 * 3, "descriptors",
                 "three quarters of ulimit -n");
  return quota;
}

const Quota& TaskQuota() {
  static const auto& quota =
      *new Quota(std::min({SoftLimit(RLIMIT_NPROC),
                           ReadLimit("/proc/sys/kernel/pid_max", 32768),
                           ReadLimit("/proc/sys/kernel/threads-max", SIZE_MAX),
                           CgroupTaskLimit()}) /
                     4 * 3,
                 "processes and threads",
                 "three quarters of the least of ulimit -u, kernel.pid_max, "
                 "kernel.threads-max and the cgroup's pids.max");
  return quota;
}

// Each keeps a place in the user's queue of signals, and the monitor's
// real-time signals are lost once that is full.
const Quota& TimerQuota() {
  static const auto& quota =
      *new Quota(SoftLimit(RLIMIT_SIGPENDING) / 4 * 3, "timers",
                 "three quarters of ulimit -i");
  return quota;
}

}  // namespace donky
