#include "donky-core/monitor/arena.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <atomic>
#include <cerrno>

#include "donky-core/monitor/quota.h"

namespace donky {
namespace {

constexpr int kReserve = MAP_PRIVATE | kZeroPages | MAP_NORESERVE;

bool FailToReserve(donky_error* error) {
  return FailErrno(error, errno,
                   "reserve address space for a domain (see ulimit -v and "
                   "vm.max_map_count)");
}

size_t CountPlaces(Range area, size_t size) { return area.size() / size; }

Range PlaceAt(Range area, size_t index, size_t size) {
  const uintptr_t begin = area.begin + index % CountPlaces(area, size) * size;
  return {begin, begin + size};
}

}  // namespace

#ifdef __riscv

// Sv39 has too few addresses to scatter arenas, so Linux packs them.
bool Arena::Reserve(size_t size, donky_error* error) {
  static const auto& quota = *new Quota(224 * kGiB / kMiB, "MiB of addresses",
                                        "seven eighths of Sv39's");
  if (!quota.Take(size / kMiB, &share_, error)) return false;
  const long begin = syscall(SYS_mmap, 0, size, PROT_NONE, kReserve, -1, 0);
  if (begin == -1) return FailToReserve(error);
  range_.begin = static_cast<uintptr_t>(begin);
  range_.end = range_.begin + size;
  return reserved_ = true;
}

#else

bool Arena::Reserve(size_t size, donky_error* error) {
  // A place that holds anything else is skipped. Node scatters its heap over
  // the lower half, so every place counts.
  constexpr Range kHostArenaArea{kArenaArea.begin, 0x7e00'0000'0000};
  const size_t first = RandomBelow(kHostArenaArea.size());
  for (size_t i = 0; i < CountPlaces(kHostArenaArea, size); ++i) {
    range_ = PlaceAt(kHostArenaArea, first + i, size);
    reserved_ = syscall(SYS_mmap, range_.begin, size, PROT_NONE,
                        kReserve | MAP_FIXED_NOREPLACE, -1, 0) != -1;
    if (reserved_) return true;
    if (errno != EEXIST) return FailToReserve(error);
  }
  return Fail(error, DONKY_LIMIT,
              "the process has no address space for another domain; each "
              "takes %g GiB, and at most %zu fit",
              static_cast<double>(size) / kGiB,
              CountPlaces(kHostArenaArea, size));
}

#endif

void Arena::Choose(size_t size) {
  static std::atomic<size_t> next = RandomBelow(kArenaArea.size());
  // One that lay across such a line would cost its space another page table.
  constexpr size_t kSpan = 512 * kGiB;
  do {
    range_ = PlaceAt(kArenaArea, next++, size);
  } while (size <= kSpan / 2 &&
           range_.begin / kSpan != (range_.end - 1) / kSpan);
}

Arena::~Arena() {
  parked = nullptr;
  if (reserved_) syscall(SYS_munmap, range_.begin, range_.size());
}

}  // namespace donky
