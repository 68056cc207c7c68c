// Further contexts, and handles that cross between isolates: what
// runtime/isolate.ts needs of V8. runtime/engine.d.ts describes each function.
#ifndef DONKY_ENGINE_CONTEXTS_H_
#define DONKY_ENGINE_CONTEXTS_H_

#include "engine/values.h"

namespace donky::contexts {

void New(const CallInfo& info);
void Serialize(const CallInfo& info);
void Deserialize(const CallInfo& info);
void Watch(const CallInfo& info);
void TakeCollected(const CallInfo& info);
void HeapStatistics(const CallInfo& info);

}  // namespace donky::contexts

#endif  // DONKY_ENGINE_CONTEXTS_H_
