// Source text to code. Each of these may throw.
#ifndef DONKY_ENGINE_COMPILE_H_
#define DONKY_ENGINE_COMPILE_H_

#include "engine/code-cache.h"
#include "engine/values.h"

namespace donky {

// What CacheOf() made from the same text, by way of the host.
using Cache = std::optional<CodeCache>;

// Where a text starts in its file.
struct Offsets {
  int32_t line = 0;
  int32_t column = 0;
};

// See reader.h. It takes an array of the two, or undefined.
bool Is(Value value, Offsets* out);

struct Source {
  String name;
  String text;
  Cache cache;
  Offsets offsets;
};

v8::MaybeLocal<v8::Value> RunScript(const Source& source);
v8::MaybeLocal<v8::Function> CompileCommonJs(const Source& source);
v8::MaybeLocal<v8::Function> CompileFunction(
    const Source& source, std::span<v8::Local<v8::String>> parameters);
v8::MaybeLocal<v8::Module> CompileModule(const Source& source);

// Compiles a "script" or a "module", which V8 then remembers for a while.
// Returns whether there was a cache that it accepted.
std::optional<bool> Precompile(const Source& source, String format);

// Compiles a "script", a "commonjs" or a "module", and runs nothing.
v8::MaybeLocal<v8::Uint8Array> CacheOf(const Source& source, String format);

}  // namespace donky

#endif  // DONKY_ENGINE_COMPILE_H_
