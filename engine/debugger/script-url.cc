#include "engine/debugger/script-url.h"

namespace donky::debugger {

std::string UrlOf(std::string_view name, std::string_view base_url) {
  // These are no files: `<eval>`, and what has a scheme.
  if (base_url.empty() || name.empty() || name[0] == '<' ||
      name.find(':') < name.find('/')) {
    return std::string(name);
  }
  std::string url(base_url);
  for (const char each : name.substr(name[0] == '/' ? 1 : 0)) {
    const auto byte = static_cast<uint8_t>(each);
    if (byte > ' ' && byte < 0x7f &&
        std::string_view(R"("#%<>?\`{})").find(each) == std::string::npos) {
      url += each;
    } else {
      constexpr char kDigits[] = "0123456789ABCDEF";
      url += {'%', kDigits[byte / 16], kDigits[byte % 16]};
    }
  }
  return url;
}

}  // namespace donky::debugger
