#include "engine/compile.h"

#include "engine/errors/syntax.h"
#include "engine/reader.h"

namespace donky {
namespace {

using Compiler = v8::ScriptCompiler;

// If the cache is of another version, V8 ignores it and compiles the text.
template <typename Action>
auto Compile(const Source& source, bool is_module, Action action) {
  const std::span<const uint8_t> cache =
      source.cache ? source.cache->bytes() : std::span<const uint8_t>();
  Compiler::Source input(
      source.text,
      v8::ScriptOrigin(source.name, source.offsets.line, source.offsets.column,
                       false, -1, {}, false, false, is_module),
      cache.empty() ? nullptr
                    : new Compiler::CachedData(cache.data(),
                                               static_cast<int>(cache.size())));
  v8::TryCatch caught(v8::Isolate::GetCurrent());
  const auto code = action(&input, cache.empty() ? Compiler::kNoCompileOptions
                                                 : Compiler::kConsumeCodeCache);
  if (code.IsEmpty()) {
    AddPosition(caught);
    caught.ReThrow();
  }
  return code;
}

v8::MaybeLocal<v8::Script> CompileScript(const Source& source) {
  return Compile(source, false, [](auto* input, auto options) {
    return Compiler::Compile(CurrentContext(), input, options);
  });
}

Compiler::CachedData* NewCache(const Source& source, String format) {
  if (format->StrictEquals(Text("script"))) {
    v8::Local<v8::Script> script;
    if (!CompileScript(source).ToLocal(&script)) return nullptr;
    return Compiler::CreateCodeCache(script->GetUnboundScript());
  }
  if (format->StrictEquals(Text("commonjs"))) {
    v8::Local<v8::Function> function;
    if (!CompileCommonJs(source).ToLocal(&function)) return nullptr;
    return Compiler::CreateCodeCacheForFunction(function);
  }
  v8::Local<v8::Module> module;
  if (!CompileModule(source).ToLocal(&module)) return nullptr;
  return Compiler::CreateCodeCache(module->GetUnboundModuleScript());
}

}  // namespace

bool Is(Value value, Offsets* out) {
  v8::Local<v8::Array> pair;
  return value->IsUndefined() ||
         (Is(value, &pair) && Is(ElementOf(pair, 0), &out->line) &&
          Is(ElementOf(pair, 1), &out->column));
}

v8::MaybeLocal<v8::Value> RunScript(const Source& source) {
  v8::Local<v8::Script> script;
  if (!CompileScript(source).ToLocal(&script)) return {};
  return script->Run(CurrentContext());
}

v8::MaybeLocal<v8::Function> CompileCommonJs(const Source& source) {
  v8::Local<v8::String> parameters[] = {Text("exports"), Text("require"),
                                        Text("module"), Text("__filename"),
                                        Text("__dirname")};
  return CompileFunction(source, parameters);
}

v8::MaybeLocal<v8::Function> CompileFunction(
    const Source& source, std::span<v8::Local<v8::String>> parameters) {
  return Compile(source, false, [&](auto* input, auto options) {
    return Compiler::CompileFunction(CurrentContext(), input, parameters.size(),
                                     parameters.data(), 0, nullptr, options);
  });
}

std::optional<bool> Precompile(const Source& source, String format) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const bool is_module = format->StrictEquals(Text("module"));
  const Value accepted =
      Compile(source, is_module, [&](auto* input, auto options) -> Value {
        if (is_module
                ? Compiler::CompileModule(isolate, input, options).IsEmpty()
                : Compiler::Compile(CurrentContext(), input, options)
                      .IsEmpty()) {
          return {};
        }
        const Compiler::CachedData* cache = input->GetCachedData();
        return v8::Boolean::New(isolate, cache != nullptr && !cache->rejected);
      });
  if (accepted.IsEmpty()) return std::nullopt;
  return accepted->IsTrue();
}

v8::MaybeLocal<v8::Module> CompileModule(const Source& source) {
  return Compile(source, true, [](auto* input, auto options) {
    return Compiler::CompileModule(v8::Isolate::GetCurrent(), input, options);
  });
}

v8::MaybeLocal<v8::Uint8Array> CacheOf(const Source& source, String format) {
  const std::unique_ptr<Compiler::CachedData> cache(NewCache(source, format));
  if (cache == nullptr) return {};
  return NewBytes({cache->data, static_cast<size_t>(cache->length)});
}

}  // namespace donky
