#include "engine/natives.h"

namespace donky {

std::span<const NativeEntry> HandleNatives() { return {}; }

}  // namespace donky
