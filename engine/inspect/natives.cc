#include "engine/natives.h"

namespace donky {

std::span<const NativeEntry> InspectNatives() { return {}; }

}  // namespace donky
