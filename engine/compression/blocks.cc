#include "engine/compression/blocks.h"

#include <algorithm>
#include <cstdlib>

#include "allocators/budget.h"
#include "allocators/memory-calls.h"

namespace donky::compression {
namespace {

PageCache cache;

void* AllocateIfRoom(size_t size) {
  if (!HasRoomFor(size)) return nullptr;
  static const bool has_cache =
      CoverNewRange(&cache, CachedRangeSize(), PageCache::kAsItWas);
  void* pages = has_cache && size >= kPageSize ? cache.Allocate(size) : nullptr;
  return pages != nullptr ? pages : malloc(std::max<size_t>(size, 1));
}

}  // namespace

void* AllocateBlock(size_t size) {
  void* block = nullptr;
  const auto attempt = [&] {
    block = AllocateIfRoom(size);
    return block != nullptr;
  };
  if (!attempt()) v8::Isolate::GetCurrent()->RetryCustomAllocate(attempt);
  return block;
}

void FreeBlock(void* block, size_t size) {
  if (cache.Holds(block, size) != 0) {
    cache.Release(block, size);
  } else {
    free(block);
  }
}

}  // namespace donky::compression
