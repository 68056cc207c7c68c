#include "engine/natives.h"

namespace donky {

std::span<const NativeEntry> NodeNatives() { return {}; }

}  // namespace donky
