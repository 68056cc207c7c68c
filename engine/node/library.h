// The modules of Node's lib/ that build/node/library.mjs embeds.
#ifndef DONKY_ENGINE_NODE_LIBRARY_H_
#define DONKY_ENGINE_NODE_LIBRARY_H_

#include "engine/values.h"

namespace donky::node {

// Returns the module as a function of what Node gives its own modules, or
// undefined if there is none of that name.
MaybeValue CompileModule(String id);

}  // namespace donky::node

#endif  // DONKY_ENGINE_NODE_LIBRARY_H_
