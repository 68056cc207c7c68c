// The linker sends the engine's mmap(), munmap(), mprotect() and madvise()
// here, and libc's own too. V8 has no other hook for the pages inside its
// sandbox. Calls on the ranges that change often go to a PageCache, and the
// rest to the monitor.
#ifndef DONKY_ALLOCATORS_MEMORY_CALLS_H_
#define DONKY_ALLOCATORS_MEMORY_CALLS_H_

#include <cstddef>

#include "allocators/page-cache.h"

namespace donky {

// From now on, V8's heap and malloc's large blocks have caches. It is for after
// V8::Initialize(), and before the isolate is made.
void CacheHeapPages();

// The same for V8's pool of small buffers, which starts at `begin`.
void CacheSmallBuffers(void* begin);

// For the end of start-up. It gives back what start-up has left, and readies
// the first few pages that the heap will need.
void FinishHeapStart();

// Gives `cache` a record for `size` bytes from `begin`.
void Cover(PageCache* cache, void* begin, size_t size, PageCache::Reuse reuse);

// For a range of blocks or buffers. Those that do not fit go without a cache.
size_t CachedRangeSize();

}  // namespace donky

#endif  // DONKY_ALLOCATORS_MEMORY_CALLS_H_
