// The heap behind malloc(), and so behind V8's zones, ICU and operator new.
//
// A domain has no program break. Without one, glibc's malloc would fall back to
// mappings that it never gives back. This takes the place of glibc's sbrk() in
// the static link, and keeps the break in a reservation in the domain's arena.
#include <sys/mman.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>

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

}  // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier): glibc's own name for it.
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
