// Without its sandbox and its cage, V8 asks the platform for every page.
//
// RISC-V gives all of a process's domains 256 GiB, so each has few addresses.
// These are the ranges that grow with the memory limit, in multiples of it:
//
//   1     malloc's heap
//   1     the cache of V8's heap
//   1.5   the caches of large blocks, large buffers and compression
//   2     what growable buffers have reserved and not yet used
//   1     all that is in use outside a cache
#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>

#include "allocators/budget.h"
#include "allocators/heap-pages.h"
#include "allocators/memory-calls.h"
#include "allocators/page-allocator.h"
#include "donky/guest.h"

namespace donky {
namespace {

constexpr size_t kHeapPageSize = size_t{256} * 1024;
// V8 does not try again with less if it has asked for under four Wasm pages.
constexpr size_t kSmallSlack = size_t{256} * 1024;

PageCache heap;

// A Wasm memory or a resizable buffer.
struct Buffer {
  size_t reserved;
  size_t used;
};

std::mutex buffers_mutex;
std::map<char*, Buffer> buffers;
// The bytes that they have reserved and not used.
size_t slack = 0;

void SetUsed(Buffer* buffer, size_t used) {
  slack = slack + buffer->used - used;
  buffer->used = used;
}

auto BufferAt(void* address) {
  auto* byte = static_cast<char*>(address);
  auto found = buffers.upper_bound(byte);
  if (found == buffers.begin()) return buffers.end();
  --found;
  return byte < found->first + found->second.reserved ? found : buffers.end();
}

class AllPages final : public PageAllocator {
 public:
  using PageAllocator::AllocatePages;

  void* AllocatePages(void* hint, size_t size, size_t alignment,
                      Permission permission) override {
    if (permission == kReadWrite && alignment == kHeapPageSize) {
      if (!HeapMayGrow(size)) return nullptr;
      if (void* cached = heap.Allocate(size, alignment)) return cached;
    }
    return PageAllocator::AllocatePages(hint, size, alignment, permission);
  }

  bool FreePages(void* address, size_t size) override {
    if (IsInHeapCache(address)) {
      heap.Release(address, size);
      return true;
    }
    const std::scoped_lock lock(buffers_mutex);
    if (const auto buffer = buffers.extract(static_cast<char*>(address))) {
      size = buffer.mapped().reserved;
      SetUsed(&buffer.mapped(), size);
    }
    return PageAllocator::FreePages(address, size);
  }

  // To grow a buffer, V8 protects all of it afresh. To shrink one, it closes
  // the end.
  bool SetPermissions(void* address, size_t size,
                      Permission permission) override {
    // V8 only ever allocates and frees its heap's pages.
    if (IsInHeapCache(address)) abort();
    const std::scoped_lock lock(buffers_mutex);
    const auto found = BufferAt(address);
    if (found == buffers.end()) {
      return PageAllocator::SetPermissions(address, size, permission);
    }
    auto& [begin, buffer] = *found;
    const size_t used =
        permission == kReadWrite
            ? size
            : static_cast<size_t>(static_cast<char*>(address) - begin);
    if (used > buffer.reserved ||
        (used > buffer.used && !HasRoomFor(used - buffer.used)) ||
        !PageAllocator::SetPermissions(address, size, permission)) {
      return false;
    }
    SetUsed(&buffer, used);
    return true;
  }
};

}  // namespace

// See v8-patches/. After a refusal V8 collects garbage, and then gives a Wasm
// memory less room to grow in, so that growing may copy it.
extern "C" void* v8_reserve_buffer(size_t initial_size, size_t maximum_size,
                                   size_t alignment) {
  const size_t limit = donky_memory_limit();
  const size_t size = std::min(maximum_size, limit);
  if (initial_size > size) return nullptr;
  const std::scoped_lock lock(buffers_mutex);
  const size_t more = size - initial_size;
  if (more >= kSmallSlack && slack + more > 2 * limit) return nullptr;
  void* begin = PageAllocator().AllocatePages(nullptr, size, alignment,
                                              PageAllocator::kNoAccess);
  if (begin == nullptr) return nullptr;
  buffers[static_cast<char*>(begin)] = {.reserved = size, .used = 0};
  slack += size;
  return begin;
}

v8::PageAllocator* NewPageAllocator() { return new AllPages; }

// The cache waits for the end of start-up, so that it does not hold the
// read-only heap, which V8 allocates in the same way.
void CacheHeapPages() {}

// They come from malloc.
void CacheSmallBuffers(v8::ArrayBuffer::Allocator* /*pool*/) {}

void FinishHeapStart() {
  // V8 clears what it needs of a page, as it does for those from its own pool.
  if (!CoverNewRange(&heap, donky_memory_limit(), PageCache::kAsItWas)) {
    _Exit(DONKY_EXIT_OUT_OF_MEMORY);
  }
  PageCache::Trim();
}

bool IsInHeapCache(const void* address) { return heap.Holds(address, 1) != 0; }

long MapForEngine(void* address, size_t size, int prot, int flags) {
  return MapPages(address, size, prot, flags);
}

long ProtectForEngine(void* address, size_t size, int prot) {
  return ProtectPages(address, size, prot);
}

}  // namespace donky
