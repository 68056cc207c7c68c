#include "engine/natives.h"

namespace donky {

std::span<const NativeEntry> ErrorNatives() { return {}; }

}  // namespace donky
