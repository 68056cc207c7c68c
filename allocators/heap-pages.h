// The pages of V8's heap, of Wasm's memories and of resizable buffers. They are
// refused before the limit is in reach, while V8 can still collect garbage or
// throw. A build has heap-pages-sandbox.cc or heap-pages-no-sandbox.cc.
#ifndef DONKY_ALLOCATORS_HEAP_PAGES_H_
#define DONKY_ALLOCATORS_HEAP_PAGES_H_

#include "v8-array-buffer.h"
#include "v8-platform.h"

namespace donky {

v8::PageAllocator* NewPageAllocator();

// It is for after V8::Initialize(), and before the isolate is made.
void CacheHeapPages();

// For V8's own allocator of small buffers, before its first use.
void CacheSmallBuffers(v8::ArrayBuffer::Allocator* pool);

// For the end of start-up. It gives back what start-up has left, and readies
// the first few pages that the heap will need.
void FinishHeapStart();

bool IsInHeapCache(const void* address);

// The engine's own mmap() and mprotect().
long MapForEngine(void* address, size_t size, int prot, int flags);
long ProtectForEngine(void* address, size_t size, int prot);

}  // namespace donky

#endif  // DONKY_ALLOCATORS_HEAP_PAGES_H_
