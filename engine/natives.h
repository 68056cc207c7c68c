// The object that the runtime's parts know as `engine`. runtime/engine.d.ts has
// its type.
#ifndef DONKY_ENGINE_NATIVES_H_
#define DONKY_ENGINE_NATIVES_H_

#include "engine/values.h"

namespace donky {

MaybeValue Natives();

}  // namespace donky

#endif  // DONKY_ENGINE_NATIVES_H_
