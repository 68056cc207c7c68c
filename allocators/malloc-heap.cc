// The heap behind malloc(), and so behind V8's zones, ICU and operator new.
//
// A domain has no program break. Without one, glibc's malloc would fall back to
// mappings that it never gives back. This takes the place of glibc's sbrk() in
// the static link, and keeps the break in a reservation in the domain's arena.
#include "allocators/malloc-heap.h"

#include <malloc.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "donky/guest.h"

namespace {

constexpr size_t kPageSize = 4096;
constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS;

char* heap = nullptr;
size_t heap_size = 0;

bool Resize(size_t size) {
  if (heap == nullptr) {
    void* reserved =
        mmap(nullptr, donky_memory_limit(), PROT_NONE, kAnonymous, -1, 0);
    if (reserved == MAP_FAILED) return false;
    heap = static_cast<char*>(reserved);
  }
  const size_t from = __builtin_align_up(heap_size, kPageSize);
  const size_t to = __builtin_align_up(size, kPageSize);
  if (to > from) {
    return mprotect(heap + from, to - from, PROT_READ | PROT_WRITE) == 0;
  }
  return to == from || mmap(heap + to, from - to, PROT_NONE,
                            kAnonymous | MAP_FIXED, -1, 0) != MAP_FAILED;
}

bool IsZeros(const char* page) {
  return page[0] == 0 && memcmp(page, page + 1, kPageSize - 1) == 0;
}

}  // namespace

void donky::ReleaseUnusedPages() {
  const size_t used = heap_size - mallinfo2().keepcost;
  size_t start = 0;
  for (size_t at = 0; at < used; at += kPageSize) {
    if (at + kPageSize < used && IsZeros(heap + at)) continue;
    if (at != start) madvise(heap + start, at - start, MADV_DONTNEED);
    start = at + kPageSize;
  }
  malloc_trim(0);
}

void donky::GrowInLargerSteps() {
  const int step = static_cast<int>(
      std::clamp(donky_memory_limit() / 256, 32 * kPageSize, 256 * kPageSize));
  mallopt(M_TOP_PAD, step);
  mallopt(M_TRIM_THRESHOLD, 2 * step);
}

// NOLINTNEXTLINE(*-reserved-identifier): glibc's own name for it.
extern "C" void* __sbrk(intptr_t increment) {
  const size_t size = heap_size + static_cast<size_t>(increment);
  if (size > donky_memory_limit() || !Resize(size)) {
    errno = ENOMEM;
    return MAP_FAILED;
  }
  char* previous = heap + heap_size;
  heap_size = size;
  return previous;
}
