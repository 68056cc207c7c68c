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
  // An array of the line and the column where the text starts, or undefined.
  Value offsets = v8::Undefined(v8::Isolate::GetCurrent());
};

v8::MaybeLocal<v8::Value> RunScript(const Source& source);
v8::MaybeLocal<v8::Function> CompileCommonJs(const Source& source);
v8::MaybeLocal<v8::Function> CompileFunction(
    const Source& source, std::span<v8::Local<v8::String>> parameters);
v8::MaybeLocal<v8::Module> CompileModule(const Source& source);

// Compiles a "script" or a "module", which V8 then remembers for a while.
// Returns whether there was a cache that it accepted.
v8::Maybe<bool> Precompile(const Source& source, Value format);

// Compiles a "script", a "commonjs" or a "module", and runs nothing.
v8::MaybeLocal<v8::Uint8Array> CacheOf(const Source& source, Value format);

}  // namespace donky

#endif  // DONKY_ENGINE_COMPILE_H_
