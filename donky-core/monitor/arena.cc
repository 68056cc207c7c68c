#include "donky-core/monitor/arena.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <atomic>
#include <cerrno>

namespace donky {
namespace {

size_t CountPlaces(Range area, size_t size) { return area.size() / size; }

Range PlaceAt(Range area, size_t index, size_t size) {
  const uintptr_t begin = area.begin + index % CountPlaces(area, size) * size;
  return {begin, begin + size};
}

}  // namespace

bool Arena::Reserve(size_t size, donky_error* error) {
  const size_t first = RandomBelow(kHostArenaArea.size());
  for (size_t i = 0; i < CountPlaces(kHostArenaArea, size); ++i) {
    range_ = PlaceAt(kHostArenaArea, first + i, size);
    reserved_ =
        syscall(SYS_mmap, range_.begin, size, PROT_NONE,
                MAP_PRIVATE | kZeroPages | MAP_NORESERVE | MAP_FIXED_NOREPLACE,
                -1, 0) != -1;
    if (reserved_) return true;
    if (errno != EEXIST) {
      return FailErrno(error, errno,
                       "reserve address space for a domain (see ulimit -v and "
                       "vm.max_map_count)");
    }
  }
  return Fail(error, DONKY_LIMIT,
              "the process has no address space for another domain; each "
              "takes %g GiB, and at most %zu fit",
              static_cast<double>(size) / kGiB,
              CountPlaces(kHostArenaArea, size));
}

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
