#include "donky-core/monitor/free-memory.h"

#include <algorithm>

#include "donky-core/monitor/cgroup.h"
#include "donky-core/monitor/quota.h"

namespace donky {
namespace {

constexpr Nanos kAnswerLife = 50 * kMillisecond;
// More than a new engine takes, even if it shares nothing with an image.
constexpr size_t kLargestStart = 4 * kMiB;

size_t ReserveOf(size_t total) {
  return std::min(32 * kMiB + total / 64, kGiB);
}

}  // namespace

// Never freed: other threads may be using it at exit.
FreeMemory& FreeMemory::Get() {
  static auto& memory = *new FreeMemory("");
  return memory;
}

bool FreeMemory::Admit(Nanos now, donky_error* error) {
  const Lock lock(mutex_);
  if (starts_left_ != 0 && now < expiry_) {
    starts_left_--;
    return true;
  }
  starts_left_ = 0;
  size_t room = SIZE_MAX;
  const auto fits = [&](const MemoryLevel& level, const char* source) {
    const size_t reserve = ReserveOf(level.total);
    if (level.available <= reserve) {
      return Fail(error, DONKY_LIMIT,
                  "only %zu MiB are left of %s of %zu MiB, and %zu MiB are "
                  "kept for the host",
                  level.available / kMiB, source, level.total / kMiB,
                  reserve / kMiB);
    }
    room = std::min(room, level.available - reserve);
    return true;
  };
  const std::string info = ReadText(root_ + "/proc/meminfo");
  const MemoryLevel machine{FieldOf(info, "MemTotal:") * kKiB,
                            FieldOf(info, "MemAvailable:") * kKiB};
  // Without /proc there is nothing to go by.
  if (machine.total != 0 && !fits(machine, "the machine's memory")) {
    return false;
  }
  for (const MemoryLevel& level : CgroupMemory(machine.total, root_)) {
    if (!fits(level, "the cgroup's memory limit")) return false;
  }
  starts_left_ = room / kLargestStart;
  expiry_ = now + kAnswerLife;
  return true;
}

}  // namespace donky
