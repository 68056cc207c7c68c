#include "donky-core/monitor/room.h"

#include <sys/resource.h>

#include <algorithm>
#include <cstdint>
#include <fstream>

#include "donky-core/monitor/cgroup.h"

namespace donky {

bool Room::Take(size_t amount, Ticket* ticket, donky_error* error) const {
  *ticket = Ticket(account_);
  return ticket->Resize(amount) || Refuse(error);
}

bool Room::Refuse(donky_error* error) const {
  return Fail(error, DONKY_LIMIT, "domains may have %zu %s together, %s",
              account_->limit(), what_, source_);
}

size_t ReadLimit(const char* path, size_t otherwise) {
  size_t limit = 0;
  return std::ifstream(path) >> limit ? limit : otherwise;
}

size_t SoftLimit(int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

size_t MaxMapCount() { return ReadLimit("/proc/sys/vm/max_map_count", 65530); }

// Rooms are never destroyed, because other threads may be using them at exit.

const Room& MappingRoom() {
  static const auto& room =
      *new Room(MaxMapCount() / 3, "mappings", "a third of vm.max_map_count");
  return room;
}

const Room& DescriptorRoom() {
  static const auto& room =
      *new Room(SoftLimit(RLIMIT_NOFILE) / 2,
                "regions, checkpoints and open files", "half of ulimit -n");
  return room;
}

const Room& TaskRoom() {
  static const auto& room =
      *new Room(std::min({SoftLimit(RLIMIT_NPROC),
                          ReadLimit("/proc/sys/kernel/pid_max", 32768),
                          ReadLimit("/proc/sys/kernel/threads-max", SIZE_MAX),
                          CgroupTaskLimit()}) /
                    4 * 3,
                "processes and threads",
                "three quarters of the least of ulimit -u, kernel.pid_max, "
                "kernel.threads-max and the cgroup's pids.max");
  return room;
}

}  // namespace donky
