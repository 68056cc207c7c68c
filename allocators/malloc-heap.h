#ifndef DONKY_ALLOCATORS_MALLOC_HEAP_H_
#define DONKY_ALLOCATORS_MALLOC_HEAP_H_

namespace donky {

// V8 clears large tables at its start, and then hardly uses them. This gives
// back the heap's pages that are free or hold only zeros. They stay charged.
// There must be no other thread.
void ReleaseUnusedPages();

}  // namespace donky

#endif  // DONKY_ALLOCATORS_MALLOC_HEAP_H_
