// The natives behind runtime/url.ts, by ada. They keep nothing between calls:
// a URL is its serialisation, and a query is its text or a pair of arrays.
#ifndef DONKY_ENGINE_URL_H_
#define DONKY_ENGINE_URL_H_

#include "engine/reader.h"

namespace donky::url {

// The serialisation, or undefined if `input` or `base` is not valid.
MaybeValue Parse(String input, std::optional<String> base);

// The serialisation after the standard's setter for `part`, such as "port", or
// undefined if `href` is not valid.
MaybeValue Set(String href, String part, String value);

// A host that has been parsed, with its Punycode labels decoded.
MaybeValue HostToUnicode(String host);

// These take application/x-www-form-urlencoded text, with no leading "?".

// The first value of `name`, or null.
MaybeValue FindInQuery(String query, String name);

// An array of the names, and one of their values.
MaybeValue ParseQuery(String query);

MaybeValue WriteQuery(const List<v8::String>& names,
                      const List<v8::String>& values);

}  // namespace donky::url

#endif  // DONKY_ENGINE_URL_H_
