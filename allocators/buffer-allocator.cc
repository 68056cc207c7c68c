#include "allocators/buffer-allocator.h"

#include <algorithm>

#include "allocators/budget.h"
#include "allocators/heap-pages.h"
#include "allocators/memory-calls.h"
#include "donky/guest.h"
#include "v8-platform.h"

namespace donky {
namespace {

constexpr size_t kLargeBuffer = size_t{256} * 1024;
// What V8's pool rounds a size up to.
constexpr size_t kPoolGranule = 128;

}  // namespace

BufferAllocator::BufferAllocator() {
  CacheSmallBuffers(pool_.get());
  void* large = GetPageAllocator()->AllocatePages(
      nullptr, CachedRangeSize(), kHugePageSize, v8::PageAllocator::kNoAccess);
  if (large == nullptr) _Exit(DONKY_EXIT_OUT_OF_MEMORY);
  Cover(&large_, large, CachedRangeSize(), PageCache::kZeroed);
}

void* BufferAllocator::Allocate(size_t size) {
  void* data = Find(size);
  if (data != nullptr) bytes_ += size;
  return data;
}

void* BufferAllocator::Find(size_t size) {
  if (size >= kLargeBuffer) {
    if (!HasRoomFor(size)) return nullptr;
    if (void* cached = large_.Allocate(size)) return cached;
    return GetPageAllocator()->AllocatePages(
        nullptr, __builtin_align_up(size, kPageSize), kPageSize,
        v8::PageAllocator::kReadWrite);
  }
  // Below its peak, the pool reuses memory that is charged already.
  const size_t pooled = pooled_ + __builtin_align_up(size, kPoolGranule);
  if (pooled > peak_pooled_ && !HasRoomFor(size)) return nullptr;
  void* data = pool_->Allocate(size);
  if (data != nullptr) {
    pooled_ = pooled;
    peak_pooled_ = std::max(peak_pooled_, pooled);
  }
  return data;
}

void BufferAllocator::Free(void* data, size_t size) {
  if (data == nullptr) return;
  bytes_ -= size;
  if (large_.Holds(data, size) != 0) {
    large_.Release(data, size);
    return;
  }
  if (size >= kLargeBuffer) {
    GetPageAllocator()->FreePages(data, __builtin_align_up(size, kPageSize));
    return;
  }
  pool_->Free(data, size);
  pooled_ -= __builtin_align_up(size, kPoolGranule);
}

}  // namespace donky
