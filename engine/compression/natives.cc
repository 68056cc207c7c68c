#include "engine/natives.h"

namespace donky {

std::span<const NativeEntry> CompressionNatives() { return {}; }

}  // namespace donky
