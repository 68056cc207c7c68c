// The heap behind malloc(), and so behind V8's zones, ICU and operator new.
//
// A domain has no program break. Without one, glibc's malloc would fall back to
// mappings that it never gives back. This takes the place of glibc's sbrk() in
// the static link, and keeps the break in a reservation in the domain's arena.
#include "allocators/malloc-heap.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "allocators/page-cache.h"
#include "donky/guest.h"

namespace donky {
namespace {

constexpr int kKiB = 1024;
constexpr size_t kRoomForFirstCall = size_t{384} * kKiB;

PageCache cache;
char* heap = nullptr;
size_t heap_size = 0;

// The cache's record comes first, in the same mapping.
bool Reserve() {
  const size_t count = donky_memory_limit() / kPageSize;
  const size_t record = __builtin_align_up(count, kPageSize);
  void* reserved = mmap(nullptr, (count * kPageSize) + kHugePageSize, PROT_NONE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reserved == MAP_FAILED) return false;
  char* begin = static_cast<char*>(__builtin_align_up(reserved, kHugePageSize));
  auto* pages = reinterpret_cast<PageCache::Page*>(begin);
  if (mprotect(begin, record, PROT_READ | PROT_WRITE) != 0) return false;
  cache.Cover(begin, {pages, count}, PageCache::kZeroed);
  heap = begin + record;
  return cache.Commit(begin, record);
}

bool Resize(size_t size) {
  if (heap == nullptr && !Reserve()) return false;
  if (cache.Holds(heap, size) != size) return false;
  const size_t from = __builtin_align_up(heap_size, kPageSize);
  const size_t to = __builtin_align_up(size, kPageSize);
  if (to < from) cache.Release(heap + to, from - to);
  return to <= from || cache.Commit(heap + from, to - from);
}

bool IsZeros(const char* page) {
  return page[0] == 0 && memcmp(page, page + 1, kPageSize - 1) == 0;
}

void Empty(size_t from, size_t to) {
  donky_syscall(SYS_madvise, reinterpret_cast<long>(heap + from),
                static_cast<long>(to - from), MADV_DONTNEED, 0, 0, 0);
}

// The offset of the free space at the heap's end.
size_t Top() { return heap_size - mallinfo2().keepcost; }

// Later blocks then lie close together in new pages. In a clone, each hole that
// was used would cost a copy of its page.
void FillHoles() {
  const char* top = heap + Top();
  // malloc keeps a list for each size up to here, and does not split those.
  constexpr size_t kLargestExact = 1032;
  for (size_t size = size_t{64} * kLargestExact; size >= 24;
       size = size > kLargestExact ? size / 2 : size - 16) {
    // NOLINTBEGIN(clang-analyzer-unix.Malloc): they are never freed.
    for (bool in_hole = true; in_hole;) {
      char* volatile block = static_cast<char*>(malloc(size));
      in_hole = block != nullptr && block < top;
      if (in_hole) explicit_bzero(block, size);
    }
    // NOLINTEND(clang-analyzer-unix.Malloc)
  }
}

}  // namespace

void ConfigureMalloc() {
  // Until V8 has started, all that it allocates is in the heap.
  mallopt(M_MMAP_THRESHOLD, 1024 * kKiB);
  // A further arena would never give its pages back.
  mallopt(M_ARENA_MAX, 1);
  // What the heap gives back must be cleared before it is used again.
  mallopt(M_TRIM_THRESHOLD, 1024 * kKiB);
}

void FinishMallocStart() {
  FillHoles();
  void* volatile room = malloc(kRoomForFirstCall);
  free(room);
  malloc_trim(kRoomForFirstCall);
  // The top starts with a header.
  const size_t used = __builtin_align_up(Top() + 32, kPageSize);
  size_t start = 0;
  for (size_t at = 0; at < used; at += kPageSize) {
    if (IsZeros(heap + at)) continue;
    if (at != start) Empty(start, at);
    start = at + kPageSize;
  }
  Empty(start, __builtin_align_up(heap_size, kPageSize));
  // A fixed threshold, so that large blocks are always given back when freed.
  mallopt(M_MMAP_THRESHOLD, 256 * kKiB);
}

bool IsInMallocHeap(const void* address) {
  return cache.Holds(address, 1) != 0;
}

// NOLINTNEXTLINE(*-reserved-identifier): glibc's own name for it.
extern "C" void* __sbrk(intptr_t increment) {
  const size_t size = heap_size + static_cast<size_t>(increment);
  if (!Resize(size)) {
    errno = ENOMEM;
    return MAP_FAILED;
  }
  char* previous = heap + heap_size;
  heap_size = size;
  return previous;
}

// libc would map a page for the first thread's TLS. In the image's own data it
// takes no further mapping or page table.
// NOLINTNEXTLINE(*-reserved-identifier): the linker chooses the name.
extern "C" void* __wrap__dl_early_allocate(size_t size) {
  alignas(kPageSize) static char tls[2 * kPageSize];
  static bool taken = false;
  if (size > sizeof tls || taken) return nullptr;
  taken = true;
  return tls;
}

}  // namespace donky
