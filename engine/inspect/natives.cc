// What console and structuredClone must know of a value, and JavaScript cannot
// find out without running a script's code. runtime/types/inspect.d.ts has the
// types.
#include "engine/natives.h"

#include "engine/reader.h"
#include "engine/web-objects.h"

// From ICU's unicode/uchar.h, which V8 links but does not install.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int32_t u_getIntPropertyValue_78(int32_t code_point, int property);

namespace donky {
namespace {

using Object = v8::Local<v8::Object>;

Value Pair(Value first, Value second) {
  Value both[] = {first, second};
  return v8::Array::New(v8::Isolate::GetCurrent(), both, 2);
}

String KindOf(Value value) {
  static constexpr std::pair<bool (v8::Value::*)() const, const char*>
      kKinds[] = {
#define DONKY_KIND(Kind) {&v8::Value::Is##Kind, #Kind}
          DONKY_KIND(ArgumentsObject),
          DONKY_KIND(ArrayBuffer),
          DONKY_KIND(BigIntObject),
          DONKY_KIND(BooleanObject),
          DONKY_KIND(DataView),
          DONKY_KIND(Date),
          DONKY_KIND(Map),
          DONKY_KIND(MapIterator),
          DONKY_KIND(ModuleNamespaceObject),
          DONKY_KIND(NativeError),
          DONKY_KIND(NumberObject),
          DONKY_KIND(Promise),
          DONKY_KIND(RegExp),
          DONKY_KIND(Set),
          DONKY_KIND(SetIterator),
          DONKY_KIND(SharedArrayBuffer),
          DONKY_KIND(StringObject),
          DONKY_KIND(SymbolObject),
          DONKY_KIND(TypedArray),
          DONKY_KIND(WeakMap),
          DONKY_KIND(WeakSet),
#undef DONKY_KIND
      };
  for (const auto& [test, name] : kKinds) {
    if ((**value.*test)()) return Text(name);
  }
  if (value->IsGeneratorFunction()) {
    return Text(value->IsAsyncFunction() ? "AsyncGeneratorFunction"
                                         : "GeneratorFunction");
  }
  return Text(value->IsAsyncFunction() ? "AsyncFunction" : "");
}

Value StateOf(Object object) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  if (v8::Local<v8::Proxy> proxy; Is(object, &proxy)) {
    return Pair(proxy->GetTarget(), proxy->GetHandler());
  }
  if (v8::Local<v8::Promise> promise; Is(object, &promise)) {
    const Value state = v8::Integer::New(isolate, promise->State());
    if (promise->State() == v8::Promise::kPending) return Pair(state, state);
    return Pair(state, promise->Result());
  }
  bool keyed = false;
  if (v8::Local<v8::Array> entries;
      object->PreviewEntries(&keyed).ToLocal(&entries)) {
    return Pair(entries, v8::Boolean::New(isolate, keyed));
  }
  return v8::Undefined(isolate);
}

v8::MaybeLocal<v8::Array> KeysIn(Object object, bool hidden, bool indices) {
  return object->GetPropertyNames(
      CurrentContext(), v8::KeyCollectionMode::kOwnOnly,
      hidden ? v8::ALL_PROPERTIES : v8::ONLY_ENUMERABLE,
      indices ? v8::IndexFilter::kIncludeIndices
              : v8::IndexFilter::kSkipIndices);
}

String ClassOf(Object object) { return object->GetConstructorName(); }

bool IsDetachable(v8::Local<v8::ArrayBuffer> buffer) {
  return buffer->IsDetachable();
}

bool IsWide(int32_t code_point) {
  constexpr int kEastAsianWidth = 0x1004;
  constexpr int32_t kFullWidth = 3;
  constexpr int32_t kWide = 5;
  const int32_t width = u_getIntPropertyValue_78(code_point, kEastAsianWidth);
  return width == kFullWidth || width == kWide;
}

constexpr NativeEntry kNatives[] = {
    {"inspectKind", Native<KindOf>},     {"inspectState", Native<StateOf>},
    {"inspectKeys", Native<KeysIn>},     {"inspectClass", Native<ClassOf>},
    {"isWideCharacter", Native<IsWide>}, {"isDetachable", Native<IsDetachable>},
    {"webClassOf", Native<WebClassOf>},
};

}  // namespace

std::span<const NativeEntry> InspectNatives() { return kNatives; }

}  // namespace donky
