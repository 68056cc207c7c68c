#ifndef DONKY_ENGINE_DEBUGGER_SCRIPT_URL_H_
#define DONKY_ENGINE_DEBUGGER_SCRIPT_URL_H_

#include <string>
#include <string_view>

namespace donky::debugger {

// The URL under which a client knows a script. It is its name if `base_url` is
// empty.
std::string UrlOf(std::string_view name, std::string_view base_url);

}  // namespace donky::debugger

#endif  // DONKY_ENGINE_DEBUGGER_SCRIPT_URL_H_
