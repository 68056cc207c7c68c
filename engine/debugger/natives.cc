#include "engine/natives.h"

namespace donky {

std::span<const NativeEntry> DebuggerNatives() { return {}; }

}  // namespace donky
