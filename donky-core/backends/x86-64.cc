// The backends of x86-64.
#include <elf.h>

#include "donky-core/backends/keys/keys.h"
#include "donky-core/backends/pages/pages.h"
#include "donky-core/backends/spaces/spaces.h"

namespace donky {

const uint16_t kElfMachine = EM_X86_64;

std::span<const BackendType> BackendTypes() {
  static constexpr BackendType kTypes[] = {
      {"keys", CheckKeys, LaunchKeys},
      {"pages", CheckPages, LaunchPages},
      {"spaces", CheckSpaces, LaunchSpaces},
  };
  return kTypes;
}

}  // namespace donky
