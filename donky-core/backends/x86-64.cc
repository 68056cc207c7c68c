// The backends of x86-64.
#include "donky-core/backends/in-process/in-process.h"
#include "donky-core/backends/spaces/spaces.h"

namespace donky {

std::span<const BackendType> BackendTypes() {
  static constexpr BackendType kTypes[] = {
      {"spaces", false, CheckSpaces, LaunchSpaces, SpacesHaveCodeKey,
       AwaitEndedSpaces},
      {.name = "keys",
       .in_host = true,
       .check = CheckKeys,
       .launch = LaunchKeys,
       .has_code_key = [](const char*, donky_error*) { return true; },
       .rewind = RewindKeys},
      {"pages", true, CheckPages, LaunchPages},
  };
  return kTypes;
}

}  // namespace donky
