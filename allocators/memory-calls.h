// The linker sends the engine's mmap(), munmap(), mprotect() and madvise()
// here, and libc's own too. Calls on the ranges that change often go to a
// PageCache, and the rest to the monitor.
#ifndef DONKY_ALLOCATORS_MEMORY_CALLS_H_
#define DONKY_ALLOCATORS_MEMORY_CALLS_H_

#include <cstddef>

#include "allocators/page-cache.h"

namespace donky {

// mmap() and mprotect(), by the monitor. The caches make room first.
long MapPages(void* address, size_t size, int prot, int flags);
long ProtectPages(void* address, size_t size, int prot);
// What those return for a lack of memory.
long RefusePages();

// From now on, malloc's large blocks have a cache.
void CacheLargeBlocks();

// Gives `cache` a record for `size` bytes from `begin`.
void Cover(PageCache* cache, void* begin, size_t size, PageCache::Reuse reuse);

// The same for a new range. Returns false if the domain has no room for one.
bool CoverNewRange(PageCache* cache, size_t size, PageCache::Reuse reuse);

// For a range of blocks or buffers. Those that do not fit go without a cache.
size_t CachedRangeSize();

}  // namespace donky

#endif  // DONKY_ALLOCATORS_MEMORY_CALLS_H_
