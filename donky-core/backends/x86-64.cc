// The backends of x86-64.
#include "donky-core/backends/keys/keys.h"
#include "donky-core/backends/pages/pages.h"
#include "donky-core/backends/spaces/spaces.h"

namespace donky {

std::span<const BackendType> BackendTypes() {
  static constexpr BackendType kTypes[] = {
      {"keys", true, true, CheckKeys, LaunchKeys},
      {"pages", true, false, CheckPages, LaunchPages},
      {"spaces", false, true, CheckSpaces, LaunchSpaces},
  };
  return kTypes;
}

}  // namespace donky
