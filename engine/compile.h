// Source text to code. Each of these may throw.
#ifndef DONKY_ENGINE_COMPILE_H_
#define DONKY_ENGINE_COMPILE_H_

#include "engine/values.h"

namespace donky {

struct Source {
  Value name;
  Value text;
  // A Uint8Array that CacheOf() made from the same text, or undefined.
  Value cache;
};

v8::MaybeLocal<v8::Value> RunScript(const Source& source);
v8::MaybeLocal<v8::Function> CompileCommonJs(const Source& source);
v8::MaybeLocal<v8::Module> CompileModule(const Source& source);

// Compiles a "script", a "commonjs" or a "module", and runs nothing.
v8::MaybeLocal<v8::Uint8Array> CacheOf(const Source& source, Value format);

}  // namespace donky

#endif  // DONKY_ENGINE_COMPILE_H_
