#include "engine/natives.h"

#include "engine/node/bytes.h"
#include "engine/node/environment.h"
#include "engine/node/library.h"
#include "engine/reader.h"

namespace donky {
namespace {

// The order of TYPES in runtime/node/bindings.ts.
bool IsOfType(Value value, uint32_t type) {
#define DONKY_TYPES(X)                                                        \
  X(ArgumentsObject)                                                          \
  X(ArrayBuffer)                                                              \
  X(AsyncFunction)                                                            \
  X(BigIntObject)                                                             \
  X(BooleanObject)                                                            \
  X(DataView)                                                                 \
  X(Date) X(External) X(Float16Array) X(GeneratorFunction) X(GeneratorObject) \
      X(Map) X(MapIterator) X(ModuleNamespaceObject) X(NativeError)           \
          X(NumberObject) X(Promise) X(Proxy) X(RegExp) X(Set) X(SetIterator) \
              X(SharedArrayBuffer) X(StringObject) X(SymbolObject) X(WeakMap) \
                  X(WeakSet)
#define DONKY_TEST(Type) \
  if (type-- == 0) return value->Is##Type();
  DONKY_TYPES(DONKY_TEST)
#undef DONKY_TEST
#undef DONKY_TYPES
  return false;
}

Value CallerSource() {
  constexpr int kMaxFrames = 8;
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const auto stack = v8::StackTrace::CurrentStackTrace(isolate, kMaxFrames);
  const auto count = static_cast<uint32_t>(stack->GetFrameCount());
  for (uint32_t i = 0; i < count; ++i) {
    const v8::Local<v8::StackFrame> frame = stack->GetFrame(isolate, i);
    const String name = frame->GetScriptName();
    const std::string file = name.IsEmpty() ? "" : Utf8(name);
    if (file.starts_with("donky:") || file.starts_with("node:")) continue;
    const String source = frame->GetScriptSource();
    if (source.IsEmpty()) break;
    Value fields[] = {source,
                      v8::Integer::New(isolate, frame->GetSourcePosition())};
    return v8::Array::New(isolate, fields, std::size(fields));
  }
  return v8::Undefined(isolate);
}

constexpr NativeEntry kNatives[] = {
    {"compileNodeModule", Native<node::CompileModule>},
    {"bytesToText", Native<node::BytesToText>},
    {"textToBytes", Native<node::TextToBytes>},
    {"isValidText", Native<node::IsValidText>},
    {"compareBytes", Native<node::CompareBytes>},
    {"findBytes", Native<node::FindBytes>},
    {"swapBytes", Native<node::SwapBytes>},
    {"isOfType", Native<IsOfType>},
    {"newEnvironment", Native<node::NewEnvironment>},
    {"giveVariable", Native<node::GiveVariable>},
    {"callerSource", Native<CallerSource>},
};

}  // namespace

std::span<const NativeEntry> NodeNatives() { return kNatives; }

}  // namespace donky
