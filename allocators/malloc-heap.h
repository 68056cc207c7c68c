#ifndef DONKY_ALLOCATORS_MALLOC_HEAP_H_
#define DONKY_ALLOCATORS_MALLOC_HEAP_H_

namespace donky {

// V8 clears large tables at its start, and then hardly uses them. This gives
// back the heap's pages that are free or hold only zeros. They stay charged.
// There must be no other thread.
void ReleaseUnusedPages();

// Each change to the heap's size is a message, for which a detached call needs
// a thread. From now on the heap grows by 1/256 of the memory limit, between
// 128 KiB and 1 MiB, and shrinks only when twice as much is free.
void GrowInLargerSteps();

}  // namespace donky

#endif  // DONKY_ALLOCATORS_MALLOC_HEAP_H_
