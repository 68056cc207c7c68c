#include "allocators/memory-calls.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <map>
#include <mutex>

#include "allocators/budget.h"
#include "allocators/malloc-heap.h"
#include "donky/guest.h"
#include "v8-initialization.h"

namespace donky {
namespace {

constexpr size_t kMiB = size_t{1} << 20;
constexpr int kReadWrite = PROT_READ | PROT_WRITE;
constexpr int kAnonymous = MAP_PRIVATE | MAP_ANONYMOUS;
// V8's cage starts with this much for its read-only heap.
constexpr size_t kReadOnlyHeapSize = 16 * kMiB;

PageCache heap;
PageCache small_buffers;
PageCache large_blocks;

long Forward(long number, void* address, size_t size, int a = 0, int b = 0) {
  const long result = donky_syscall(number, reinterpret_cast<long>(address),
                                    static_cast<long>(size), a, b, -1, 0);
  if (result >= 0) return result;
  errno = static_cast<int>(-result);
  return -1;
}

long Refuse() {
  errno = ENOMEM;
  return -1;
}

long Protect(void* address, size_t size, int prot) {
  if ((prot & PROT_WRITE) != 0) PageCache::MakeRoom(size);
  return Forward(SYS_mprotect, address, size, prot);
}

long Map(void* address, size_t size, int prot, int flags) {
  if ((prot & PROT_WRITE) != 0) PageCache::MakeRoom(size);
  return Forward(SYS_mmap, address, size, prot, flags);
}

// V8's pages may run past the end of a cache. The monitor has the rest.

void Release(PageCache* cache, void* address, size_t size) {
  const size_t held = cache->Holds(address, size);
  cache->Release(address, held);
  if (held == size) return;
  Map(static_cast<char*>(address) + held, size - held, PROT_NONE,
      kAnonymous | MAP_FIXED);
}

long Commit(PageCache* cache, void* address, size_t size) {
  const size_t held = cache->Holds(address, size);
  if (!cache->Commit(address, held)) return Refuse();
  if (held == size || Protect(static_cast<char*>(address) + held, size - held,
                              kReadWrite) == 0) {
    return 0;
  }
  cache->Release(address, held);
  return Refuse();
}

// The start of V8's sandbox, and of the cage that holds its heap.
char* cage = nullptr;

size_t OffsetInSandbox(const void* address) {
  if (cage == nullptr) return SIZE_MAX;
  return reinterpret_cast<uintptr_t>(address) -
         reinterpret_cast<uintptr_t>(cage);
}

// To grow a Wasm memory or a resizable buffer, V8 protects all of it afresh. So
// this has the size of each, by its start.
std::mutex sizes_mutex;
std::map<void*, size_t> sizes;

long GrowBuffer(void* address, size_t size) {
  const std::scoped_lock lock(sizes_mutex);
  const auto known = sizes.find(address);
  const size_t before = known != sizes.end() ? known->second : 0;
  if (size > before && !HasRoomFor(size - before)) return Refuse();
  if (Protect(address, size, kReadWrite) != 0) return -1;
  sizes[address] = size;
  return 0;
}

// For pages that are freed, which may be the end of a buffer that shrinks.
void ForgetBuffer(void* address) {
  const std::scoped_lock lock(sizes_mutex);
  auto buffer = sizes.upper_bound(address);
  if (buffer == sizes.begin()) return;
  --buffer;
  const auto left = static_cast<size_t>(static_cast<char*>(address) -
                                        static_cast<char*>(buffer->first));
  buffer->second = std::min(buffer->second, left);
  if (left == 0) sizes.erase(buffer);
}

bool IsInCage(const void* address) {
  return OffsetInSandbox(address) < v8::internal::kPtrComprCageReservationSize;
}

bool IsBuffer(const void* address) {
  return OffsetInSandbox(address) < v8::internal::kSandboxSize &&
         !IsInCage(address);
}

}  // namespace

void Cover(PageCache* cache, void* begin, size_t size, PageCache::Reuse reuse) {
  const size_t count = size / kPageSize;
  auto* pages = static_cast<PageCache::Page*>(calloc(count, 1));
  if (pages == nullptr) _Exit(DONKY_EXIT_OUT_OF_MEMORY);
  cache->Cover(static_cast<char*>(begin), {pages, count}, reuse);
}

size_t CachedRangeSize() {
  return std::min(__builtin_align_up(donky_memory_limit() / 2, kHugePageSize),
                  256 * kMiB);
}

void CacheHeapPages() {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): V8 gives it as a number.
  cage = reinterpret_cast<char*>(v8::V8::GetSandboxAddressSpace()->base() +
                                 v8::internal::kSandboxGuardRegionSize);
  // V8 clears what it needs of a page, as it does for those from its own pool.
  Cover(
      &heap, cage + kReadOnlyHeapSize,
      std::min(2 * donky_memory_limit(),
               v8::internal::kPtrComprCageReservationSize - kReadOnlyHeapSize),
      PageCache::kAsItWas);
  const size_t size = CachedRangeSize();
  void* blocks =
      mmap(nullptr, size + kHugePageSize, PROT_NONE, kAnonymous, -1, 0);
  if (blocks == MAP_FAILED) _Exit(DONKY_EXIT_OUT_OF_MEMORY);
  Cover(&large_blocks, __builtin_align_up(blocks, kHugePageSize), size,
        PageCache::kZeroed);
}

void CacheSmallBuffers(void* begin) {
  Cover(&small_buffers, begin, CachedRangeSize(), PageCache::kZeroed);
}

void FinishHeapStart() {
  PageCache::Trim();
  // V8 takes the lowest of its pages of 256 KiB first. With eight of them, some
  // machines would use a huge page unasked.
  heap.Prepare(7 * kMiB / 4);
}

// The engine maps no file, so these take no descriptor.
// NOLINTBEGIN(*-reserved-identifier): the linker chooses these names.
extern "C" {

long __wrap_mmap(void* address, size_t size, int prot, int flags) {
  if ((flags & MAP_FIXED) == 0) return Map(address, size, prot, flags);
  // V8 frees its heap's pages only by way of mprotect().
  if (heap.Holds(address, size) != 0) abort();
  if (small_buffers.Holds(address, size) == 0) {
    if (IsBuffer(address)) ForgetBuffer(address);
    return Map(address, size, prot, flags);
  }
  Release(&small_buffers, address, size);
  return reinterpret_cast<long>(address);
}

[[gnu::alias("__wrap_mmap")]] long __wrap_mmap64(void*, size_t, int, int);

// libc's own, which is for malloc's large blocks and for stacks.
long __wrap___mmap(void* address, size_t size, int prot, int flags) {
  void* block = address == nullptr && prot == kReadWrite && flags == kAnonymous
                    ? large_blocks.Allocate(size)
                    : nullptr;
  return block != nullptr ? reinterpret_cast<long>(block)
                          : Map(address, size, prot, flags);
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
long __wrap___mremap() { return Refuse(); }

long __wrap_mprotect(void* address, size_t size, int prot) {
  if (prot == kReadWrite && IsInCage(address) && !HeapMayGrow(size)) {
    return Refuse();
  }
  for (PageCache* cache : {&heap, &small_buffers}) {
    if (cache->Holds(address, size) == 0) continue;
    if (prot == kReadWrite) return Commit(cache, address, size);
    if (prot != PROT_NONE) abort();
    Release(cache, address, size);
    return 0;
  }
  if (IsBuffer(address)) {
    if (prot == kReadWrite) return GrowBuffer(address, size);
    ForgetBuffer(address);
  }
  return Protect(address, size, prot);
}

[[gnu::alias("__wrap_mprotect")]] long __wrap___mprotect(void*, size_t, int);

// Neither V8 nor malloc needs zeros from the free parts of its heap, and they
// would stay charged.
long __wrap_madvise(void* address, size_t size, int advice) {
  if (heap.Holds(address, size) != 0 || IsInMallocHeap(address)) return 0;
  return Forward(SYS_madvise, address, size, advice);
}

[[gnu::alias("__wrap_madvise")]] long __wrap___madvise(void*, size_t, int);

}  // extern "C"
// NOLINTEND(*-reserved-identifier)

}  // namespace donky
