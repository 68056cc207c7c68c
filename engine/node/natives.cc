#include "engine/natives.h"

#include "engine/node/bytes.h"
#include "engine/node/environment.h"
#include "engine/node/library.h"
#include "engine/reader.h"

namespace donky {
namespace {

// The order of TYPES in runtime/node/bindings.ts.
bool IsOfType(Value value, uint32_t type) {
  using V = v8::Value;
  static constexpr bool (V::* kTests[])() const = {&V::IsArgumentsObject,
                                                   &V::IsArrayBuffer,
                                                   &V::IsAsyncFunction,
                                                   &V::IsBigIntObject,
                                                   &V::IsBooleanObject,
                                                   &V::IsDataView,
                                                   &V::IsDate,
                                                   &V::IsExternal,
                                                   &V::IsFloat16Array,
                                                   &V::IsGeneratorFunction,
                                                   &V::IsGeneratorObject,
                                                   &V::IsMap,
                                                   &V::IsMapIterator,
                                                   &V::IsModuleNamespaceObject,
                                                   &V::IsNativeError,
                                                   &V::IsNumberObject,
                                                   &V::IsPromise,
                                                   &V::IsProxy,
                                                   &V::IsRegExp,
                                                   &V::IsSet,
                                                   &V::IsSetIterator,
                                                   &V::IsSharedArrayBuffer,
                                                   &V::IsStringObject,
                                                   &V::IsSymbolObject,
                                                   &V::IsWeakMap,
                                                   &V::IsWeakSet};
  return type < std::size(kTests) && ((*value)->*kTests[type])();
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
