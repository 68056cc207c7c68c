// Makes stacks point at the script's own code: they leave out the runtime's
// frames, and follow source maps. docs/errors.md says what users see.
#ifndef DONKY_ENGINE_ERRORS_STACKS_H_
#define DONKY_ENGINE_ERRORS_STACKS_H_

#include "engine/values.h"
#include "v8-call-sites.h"

namespace donky {

// V8's hooks. See v8-call-sites.h.
bool IsRuntimeScript(std::string_view name);
bool MayBeMapped(String source, Value source_map_url);
v8::MaybeLocal<v8::String> MappedFrame(const v8::call_sites::Site& site);

// The file, line and column of a site, as a stack shows them. For a script that
// has not compiled, `source_map_url` is `true` if the text may name a map.
// `compiled_name` is the referrer for that map.
std::string LocationOf(const v8::call_sites::Site& site, String compiled_name);

// Whether the tenant can spare that many bytes for a better stack.
bool CanSpare(size_t bytes);

}  // namespace donky

#endif  // DONKY_ENGINE_ERRORS_STACKS_H_
