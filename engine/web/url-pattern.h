// The natives behind runtime/url-pattern.ts, by ada. They keep nothing between
// calls, and leave the matching to the runtime's regular expressions.
//
// `fields` are a URL's eight components, in order, and then a base URL. Each is
// a string or undefined.
#ifndef DONKY_ENGINE_WEB_URL_PATTERN_H_
#define DONKY_ENGINE_WEB_URL_PATTERN_H_

#include "engine/reader.h"

namespace donky::url_pattern {

// `input` is a string or `fields`. The result is undefined if it is not valid,
// or else has a CompiledComponent (runtime/types/web.d.ts) for each component.
// `matches(source, text)` tries a regular expression.
MaybeValue Compile(Value input, std::optional<String> base, bool ignore_case,
                   v8::Local<v8::Function> matches);

// The eight components that `fields` stand for, or undefined if not valid.
MaybeValue Canonicalize(Value fields);

}  // namespace donky::url_pattern

#endif  // DONKY_ENGINE_WEB_URL_PATTERN_H_
