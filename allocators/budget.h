// Fits V8 to the domain's one memory limit.
//
// The monitor refuses any page beyond the limit, and a refusal in the middle of
// a collection is fatal. V8's own heuristics see only its heap. So these make
// it collect garbage before the limit is in reach, whatever is using the
// memory.
#ifndef DONKY_ALLOCATORS_BUDGET_H_
#define DONKY_ALLOCATORS_BUDGET_H_

#include "v8-isolate.h"

namespace donky {

v8::ResourceConstraints HeapConstraints();

void CollectBeforeTheLimit(v8::Isolate* isolate);

// Whether V8 may have `size` more bytes for its heap. If not, it collects
// garbage in the room that is left, and asks again.
bool HeapMayGrow(size_t size);

// Whether `size` more bytes of buffers would leave the heap room to grow.
bool HasRoomFor(size_t size);

// Whether either of those has said no since this was last called.
bool TakeRefusal();

}  // namespace donky

#endif  // DONKY_ALLOCATORS_BUDGET_H_
