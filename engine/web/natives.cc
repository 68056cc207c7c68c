#include "engine/natives.h"

namespace donky {

std::span<const NativeEntry> WebNatives() { return {}; }

}  // namespace donky
