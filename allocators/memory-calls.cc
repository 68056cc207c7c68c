#include "allocators/memory-calls.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "allocators/heap-pages.h"
#include "allocators/malloc-heap.h"
#include "donky/guest.h"

namespace donky {
namespace {

constexpr size_t kMiB = size_t{1} << 20;
constexpr int kReadWrite = PROT_READ | PROT_WRITE;
constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS;

PageCache large_blocks;

long Forward(long number, void* address, size_t size, int a = 0, int b = 0) {
  const long result = donky_syscall(number, reinterpret_cast<long>(address),
                                    static_cast<long>(size), a, b, -1, 0);
  if (result >= 0) return result;
  errno = static_cast<int>(-result);
  return -1;
}

}  // namespace

long RefusePages() {
  errno = ENOMEM;
  return -1;
}

long ProtectPages(void* address, size_t size, int prot) {
  if ((prot & PROT_WRITE) != 0) PageCache::MakeRoom(size);
  return Forward(SYS_mprotect, address, size, prot);
}

long MapPages(void* address, size_t size, int prot, int flags) {
  if ((prot & PROT_WRITE) != 0) PageCache::MakeRoom(size);
  return Forward(SYS_mmap, address, size, prot, flags);
}

void Cover(PageCache* cache, void* begin, size_t size, PageCache::Reuse reuse) {
  const size_t count = size / kPageSize;
  auto* pages = static_cast<PageCache::Page*>(calloc(count, 1));
  if (pages == nullptr) _Exit(DONKY_EXIT_OUT_OF_MEMORY);
  cache->Cover(static_cast<char*>(begin), {pages, count}, reuse);
}

bool CoverNewRange(PageCache* cache, size_t size, PageCache::Reuse reuse) {
  void* range =
      mmap(nullptr, size + kHugePageSize, PROT_NONE, kAnonymous, -1, 0);
  if (range == MAP_FAILED) return false;
  Cover(cache, __builtin_align_up(range, kHugePageSize), size, reuse);
  return true;
}

size_t CachedRangeSize() {
  return std::min(__builtin_align_up(donky_memory_limit() / 2, kHugePageSize),
                  256 * kMiB);
}

void CacheLargeBlocks() {
  if (!CoverNewRange(&large_blocks, CachedRangeSize(), PageCache::kZeroed)) {
    _Exit(DONKY_EXIT_OUT_OF_MEMORY);
  }
}

// The engine maps no file, so these take no descriptor.
// NOLINTBEGIN(*-reserved-identifier): the linker chooses these names.
extern "C" {

long __wrap_mmap(void* address, size_t size, int prot, int flags) {
  return MapForEngine(address, size, prot, flags);
}

[[gnu::alias("__wrap_mmap")]] long __wrap_mmap64(void*, size_t, int, int);

// libc's own, which is for malloc's large blocks and for stacks.
long __wrap___mmap(void* address, size_t size, int prot, int flags) {
  void* block = address == nullptr && prot == kReadWrite && flags == kAnonymous
                    ? large_blocks.Allocate(size)
                    : nullptr;
  return block != nullptr ? reinterpret_cast<long>(block)
                          : MapPages(address, size, prot, flags);
}

long __wrap_munmap(void* address, size_t size) {
  if (large_blocks.Holds(address, size) == 0) {
    return Forward(SYS_munmap, address, size);
  }
  large_blocks.Release(address, size);
  return 0;
}

[[gnu::alias("__wrap_munmap")]] long __wrap___munmap(void*, size_t);

// realloc() then copies.
long __wrap___mremap() { return RefusePages(); }

long __wrap_mprotect(void* address, size_t size, int prot) {
  return ProtectForEngine(address, size, prot);
}

[[gnu::alias("__wrap_mprotect")]] long __wrap___mprotect(void*, size_t, int);

// Neither V8 nor malloc needs zeros from the free parts of its heap, and they
// would stay charged.
long __wrap_madvise(void* address, size_t size, int advice) {
  if (IsInHeapCache(address) || IsInMallocHeap(address)) return 0;
  return Forward(SYS_madvise, address, size, advice);
}

[[gnu::alias("__wrap_madvise")]] long __wrap___madvise(void*, size_t, int);

}  // extern "C"
// NOLINTEND(*-reserved-identifier)

}  // namespace donky
