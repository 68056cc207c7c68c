// Gives a tenant that has just started what is its own, and so is in no base
// image or snapshot: its globals, `fetch` and its time zone.
#ifndef DONKY_ENGINE_DEFINE_H_
#define DONKY_ENGINE_DEFINE_H_

#include "engine/values.h"

namespace donky {

// Serves RequestKind.define. A snapshot may hold a script's setters and hooks,
// and this runs none. That is why a refusal is a result, and is not thrown.
MaybeValue Define(Value settings, Value given);

}  // namespace donky

#endif  // DONKY_ENGINE_DEFINE_H_
