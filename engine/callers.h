// Calls a script's function by its dotted name.
#ifndef DONKY_ENGINE_CALLERS_H_
#define DONKY_ENGINE_CALLERS_H_

#include "engine/values.h"

namespace donky {

// The host has checked the name. May throw.
MaybeValue CallByName(std::string_view name, std::span<Value> arguments);

}  // namespace donky

#endif  // DONKY_ENGINE_CALLERS_H_
