// The backends of x86-64.
#include "donky-core/backends/in-process/in-process.h"
#include "donky-core/backends/spaces/spaces.h"

namespace donky {

std::span<const BackendType> BackendTypes() {
  static constexpr BackendType kTypes[] = {
      {"spaces", false, CheckSpaces, LaunchSpaces, SpacesHaveCodeKey},
      {"keys", true, CheckKeys, LaunchKeys,
       [](const char*, donky_error*) { return true; }},
      {"pages", true, CheckPages, LaunchPages},
  };
  return kTypes;
}

}  // namespace donky
