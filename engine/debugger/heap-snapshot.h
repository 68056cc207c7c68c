#ifndef DONKY_ENGINE_DEBUGGER_HEAP_SNAPSHOT_H_
#define DONKY_ENGINE_DEBUGGER_HEAP_SNAPSHOT_H_

#include "engine/debugger/relay.h"

namespace donky::debugger {

// Answers HeapProfiler.takeHeapSnapshot. V8's own answer would end a tenant
// whose snapshot does not fit in its memory, and could not be stopped.
void TakeHeapSnapshot(const Command& request);

}  // namespace donky::debugger

#endif  // DONKY_ENGINE_DEBUGGER_HEAP_SNAPSHOT_H_
