#include "engine/compile.h"

#include <string>
#include <tuple>

#include "engine/stop.h"

namespace donky {
namespace {

using Compiler = v8::ScriptCompiler;

// A syntax error has no frame in the script, so it is given one.
void AddPosition(const v8::TryCatch& caught, Value filename) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::Local<v8::Context> context = CurrentContext();
  const v8::Local<v8::Message> message = caught.Message();
  const v8::Local<v8::Object> error = caught.Exception().As<v8::Object>();
  if (message.IsEmpty() || !caught.Exception()->IsNativeError()) return;
  const std::string position =
      std::string("\n    at ") + *v8::String::Utf8Value(isolate, filename) +
      ":" + std::to_string(message->GetLineNumber(context).FromMaybe(0)) + ":" +
      std::to_string(message->GetStartColumn() + 1);
  const v8::TryCatch ignored(isolate);
  v8::Local<v8::String> summary;
  if (error->ToString(context).ToLocal(&summary)) {
    std::ignore =
        error->Set(context, Text("stack"),
                   v8::String::Concat(isolate, summary, Text(position)));
  }
}

int OffsetOf(const Source& source, uint32_t index) {
  if (!source.offsets->IsArray()) return 0;
  return ElementOf(source.offsets, index)
      ->Int32Value(CurrentContext())
      .FromMaybe(0);
}

// If the cache is of another version, V8 ignores it and compiles the text.
template <typename Action>
auto Compile(const Source& source, bool is_module, Action action) {
  const std::span<uint8_t> cache = BytesOf(source.cache);
  Compiler::Source input(
      source.text.As<v8::String>(),
      v8::ScriptOrigin(source.name, OffsetOf(source, 0), OffsetOf(source, 1),
                       false, -1, {}, false, false, is_module),
      cache.empty() ? nullptr
                    : new Compiler::CachedData(cache.data(),
                                               static_cast<int>(cache.size())));
  v8::TryCatch caught(v8::Isolate::GetCurrent());
  const auto code = action(&input, cache.empty() ? Compiler::kNoCompileOptions
                                                 : Compiler::kConsumeCodeCache);
  if (code.IsEmpty()) {
    if (!Stopping()) AddPosition(caught, source.name);
    caught.ReThrow();
  }
  return code;
}

v8::MaybeLocal<v8::Script> CompileScript(const Source& source) {
  return Compile(source, false, [](auto* input, auto options) {
    return Compiler::Compile(CurrentContext(), input, options);
  });
}

Compiler::CachedData* NewCache(const Source& source, Value format) {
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

v8::Maybe<bool> Precompile(const Source& source, Value format) {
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
  return accepted.IsEmpty() ? v8::Nothing<bool>()
                            : v8::Just(accepted->IsTrue());
}

v8::MaybeLocal<v8::Module> CompileModule(const Source& source) {
  return Compile(source, true, [](auto* input, auto options) {
    return Compiler::CompileModule(v8::Isolate::GetCurrent(), input, options);
  });
}

v8::MaybeLocal<v8::Uint8Array> CacheOf(const Source& source, Value format) {
  const std::unique_ptr<Compiler::CachedData> cache(NewCache(source, format));
  if (cache == nullptr) return {};
  return NewBytes({cache->data, static_cast<size_t>(cache->length)});
}

}  // namespace donky
