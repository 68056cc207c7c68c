#include "engine/natives.h"

namespace donky {

std::span<const NativeEntry> FetchNatives() { return {}; }

}  // namespace donky
