// The types of error and of view, by their numbers in a message. `Tag` in
// protocol/schema.ts describes the format, and node-addon/src/values/format.ts
// has the same lists.
#ifndef DONKY_ENGINE_VALUE_FORMAT_H_
#define DONKY_ENGINE_VALUE_FORMAT_H_

#include <string_view>

namespace donky::protocol {

constexpr std::string_view kErrorTypes[] = {
    "Error",       "EvalError", "RangeError", "ReferenceError",
    "SyntaxError", "TypeError", "URIError"};

// In order, and followed by DataView: each type, and the size of its elements.
#define DONKY_TYPED_ARRAYS(V) \
  V(Uint8Array, 1)            \
  V(Int8Array, 1)             \
  V(Uint8ClampedArray, 1)     \
  V(Int16Array, 2)            \
  V(Uint16Array, 2)           \
  V(Int32Array, 4)            \
  V(Uint32Array, 4)           \
  V(Float16Array, 2)          \
  V(Float32Array, 4)          \
  V(Float64Array, 8)          \
  V(BigInt64Array, 8)         \
  V(BigUint64Array, 8)

}  // namespace donky::protocol

#endif  // DONKY_ENGINE_VALUE_FORMAT_H_
