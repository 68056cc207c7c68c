#include "engine/natives.h"

namespace donky {

std::span<const NativeEntry> ReplNatives() { return {}; }

}  // namespace donky
