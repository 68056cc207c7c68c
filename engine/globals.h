// What a tenant has beyond JavaScript's own globals. Each is made when a script
// first looks at it.
#ifndef DONKY_ENGINE_GLOBALS_H_
#define DONKY_ENGINE_GLOBALS_H_

#include "engine/values.h"

namespace donky {

// Every tenant has the first. The host grants the others.
enum class GlobalGroup : uint8_t { kWeb, kFetch, kNode };

void InstallGlobals(GlobalGroup group);

// Makes those that no script has looked at. May throw.
bool MakeLazyGlobals();

// What the runtime sees as a global, whatever a script has put in its place.
// `name` may be of any type. May throw.
MaybeValue SealedGlobal(Value name);

}  // namespace donky

#endif  // DONKY_ENGINE_GLOBALS_H_
