// V8 has no hook for the pages inside its sandbox, so they are known by their
// addresses when V8 maps or protects them.
#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>

#include "allocators/budget.h"
#include "allocators/heap-pages.h"
#include "allocators/memory-calls.h"
#include "allocators/page-allocator.h"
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

// V8's pages may run past the end of a cache. The monitor has the rest.

void Release(PageCache* cache, void* address, size_t size) {
  const size_t held = cache->Holds(address, size);
  cache->Release(address, held);
  if (held == size) return;
  MapPages(static_cast<char*>(address) + held, size - held, PROT_NONE,
           kAnonymous | MAP_FIXED);
}

long Commit(PageCache* cache, void* address, size_t size) {
  const size_t held = cache->Holds(address, size);
  if (!cache->Commit(address, held)) return RefusePages();
  if (held == size || ProtectPages(static_cast<char*>(address) + held,
                                   size - held, kReadWrite) == 0) {
    return 0;
  }
  cache->Release(address, held);
  return RefusePages();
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
  if (size > before && !HasRoomFor(size - before)) return RefusePages();
  if (ProtectPages(address, size, kReadWrite) != 0) return -1;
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

v8::PageAllocator* NewPageAllocator() { return new PageAllocator; }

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
}

void CacheSmallBuffers(v8::ArrayBuffer::Allocator* pool) {
  // The pool gives out its lowest address first.
  void* first = pool->Allocate(1);
  if (first == nullptr) _Exit(DONKY_EXIT_OUT_OF_MEMORY);
  pool->Free(first, 1);
  Cover(&small_buffers, first, CachedRangeSize(), PageCache::kZeroed);
}

void FinishHeapStart() {
  PageCache::Trim();
  // V8 takes the lowest of its pages of 256 KiB first. With eight of them, some
  // machines would use a huge page unasked.
  heap.Prepare(7 * kMiB / 4);
}

bool IsInHeapCache(const void* address) { return heap.Holds(address, 1) != 0; }

long MapForEngine(void* address, size_t size, int prot, int flags) {
  if ((flags & MAP_FIXED) == 0) return MapPages(address, size, prot, flags);
  // V8 frees its heap's pages only by way of mprotect().
  if (heap.Holds(address, size) != 0) abort();
  if (small_buffers.Holds(address, size) == 0) {
    if (IsBuffer(address)) ForgetBuffer(address);
    return MapPages(address, size, prot, flags);
  }
  Release(&small_buffers, address, size);
  return reinterpret_cast<long>(address);
}

long ProtectForEngine(void* address, size_t size, int prot) {
  if (prot == kReadWrite && IsInCage(address) && !HeapMayGrow(size)) {
    return RefusePages();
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
  return ProtectPages(address, size, prot);
}

}  // namespace donky
