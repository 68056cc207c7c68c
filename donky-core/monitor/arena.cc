#include "donky-core/monitor/arena.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>

namespace donky {
namespace {

// Above the helper program of `spaces`, and below the host's shared libraries.
constexpr Range kArenaArea{0x100'0000'0000, 0x6f00'0000'0000};
constexpr size_t kPlaces = kArenaArea.size() / kArenaSize;

}  // namespace

bool Arena::Reserve(donky_error* error) {
  const size_t first = RandomBelow(kPlaces);
  for (size_t i = 0; i < kPlaces; ++i) {
    const uintptr_t at = kArenaArea.begin + (first + i) % kPlaces * kArenaSize;
    if (syscall(
            SYS_mmap, at, kArenaSize, PROT_NONE,
            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE,
            -1, 0) != -1) {
      range_ = {at, at + kArenaSize};
      return true;
    }
    if (errno != EEXIST) {
      return FailErrno(error, errno,
                       "reserve 120 GiB of address space for a domain (see "
                       "ulimit -v and vm.max_map_count)");
    }
  }
  return Fail(error, DONKY_LIMIT,
              "the process has no address space for another domain; each "
              "takes 120 GiB, and at most %zu fit",
              kPlaces);
}

Arena::~Arena() {
  if (range_.size() != 0) syscall(SYS_munmap, range_.begin, range_.size());
}

}  // namespace donky
