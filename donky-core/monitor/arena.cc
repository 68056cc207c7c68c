#include "donky-core/monitor/arena.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <atomic>
#include <cerrno>

namespace donky {
namespace {

size_t CountPlaces(size_t size) { return kArenaArea.size() / size; }

Range PlaceAt(size_t index, size_t size) {
  const uintptr_t begin = kArenaArea.begin + index % CountPlaces(size) * size;
  return {begin, begin + size};
}

}  // namespace

bool Arena::Reserve(size_t size, donky_error* error) {
  const size_t first = RandomBelow(kArenaArea.size());
  for (size_t i = 0; i < CountPlaces(size); ++i) {
    range_ = PlaceAt(first + i, size);
    reserved_ = syscall(SYS_mmap, range_.begin, size, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE |
                            MAP_FIXED_NOREPLACE,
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
              static_cast<double>(size) / kGiB, CountPlaces(size));
}

void Arena::Choose(size_t size) {
  static std::atomic<size_t> next = RandomBelow(kArenaArea.size());
  range_ = PlaceAt(next++, size);
}

Arena::~Arena() {
  if (reserved_) syscall(SYS_munmap, range_.begin, range_.size());
}

}  // namespace donky
