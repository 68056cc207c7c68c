#ifndef DONKY_ALLOCATORS_MALLOC_HEAP_H_
#define DONKY_ALLOCATORS_MALLOC_HEAP_H_

namespace donky {

// For the start of main().
void ConfigureMalloc();

// For the end of start-up, while there is no other thread. V8 clears large
// tables at its start, and then hardly uses them. This empties the heap's pages
// that are free or hold only zeros, and leaves room for a first small call.
void FinishMallocStart();

bool IsInMallocHeap(const void* address);

}  // namespace donky

#endif  // DONKY_ALLOCATORS_MALLOC_HEAP_H_
