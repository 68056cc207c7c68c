#include "engine/natives.h"

namespace donky {

std::span<const NativeEntry> CryptoNatives() { return {}; }

}  // namespace donky
