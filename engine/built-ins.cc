#include "engine/built-ins.h"

#include <algorithm>

namespace donky::built_ins {
namespace {

using Array = v8::Local<v8::Array>;
using Object = v8::Local<v8::Object>;

// It returns what FirstOriginals() does, and the objects whose properties the
// runtime uses. The `prototype` of each is captured with it.
constexpr std::string_view kShared = R"(
  const parent = Reflect.getPrototypeOf, generator = parent(function* () {});
  const { bind, call } = Function, { indexOf } = [], { apply } = Reflect;
  return [{ apply, bind, call, indexOf, mapGet: Map.prototype.get }, [
    Object, Function, Array, String, Number, Boolean, Symbol, BigInt, Date,
    RegExp, Promise, Map, Set, WeakMap, WeakSet, WeakRef, JSON, Math, Reflect,
    Error, RangeError, ReferenceError, SyntaxError, TypeError, EvalError,
    URIError, AggregateError, FinalizationRegistry, WebAssembly,
    WebAssembly.Module, WebAssembly.Instance, Float16Array,
    ArrayBuffer, SharedArrayBuffer, DataView, parent(Uint8Array), Uint8Array,
    Uint8ClampedArray, Uint16Array, Uint32Array, Int8Array, Int16Array,
    Int32Array, Float32Array, Float64Array, BigInt64Array, BigUint64Array,
    generator, Iterator, parent([].values()),
    parent(''[Symbol.iterator]()), parent(new Map().keys()),
    parent(new Set().keys()),
  ]];)";

// The elements of a Snapshot in runtime/engine.d.ts.
enum Field : uint8_t { kObject, kParent, kKeys, kValues };

v8::Eternal<v8::Object> globals;
v8::Eternal<v8::Object> first_originals;
v8::Eternal<v8::Array> captured;
// These two are made when the first part loads.
v8::Global<v8::Map> snapshots;
v8::Global<v8::Object> shared_keys;

Array ArrayOf(std::span<Value> values) {
  return v8::Array::New(v8::Isolate::GetCurrent(), values.data(),
                        values.size());
}

bool ReadKeys(Object object, Array* keys) {
  return Read(object->GetOwnPropertyNames(CurrentContext(), v8::ALL_PROPERTIES),
              keys);
}

// Every tenant pays for this, so only an accessor gets a descriptor.
v8::MaybeLocal<v8::Array> SnapshotOf(Object object) {
  const v8::Local<v8::Context> context = CurrentContext();
  const Value none = v8::Undefined(v8::Isolate::GetCurrent());
  Array keys;
  if (!ReadKeys(object, &keys)) return {};
  List<v8::Value> values;
  List<v8::Value> descriptors;
  for (uint32_t i = 0; i < keys->Length(); ++i) {
    v8::Local<v8::Name> key;
    bool accessor = false;
    Value found;
    if (!Read(keys->Get(context, i), &key) ||
        !object->HasRealNamedCallbackProperty(context, key).To(&accessor) ||
        !(accessor ? object->GetOwnPropertyDescriptor(context, key)
                   : object->Get(context, key))
             .ToLocal(&found)) {
      return {};
    }
    values.push_back(accessor ? none : found);
    descriptors.push_back(accessor ? found : none);
  }
  Value fields[] = {object,          object->GetPrototype(), keys,
                    ArrayOf(values), ArrayOf(descriptors),   none};
  return ArrayOf(fields);
}

Object CopyOfGlobals() {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::Local<v8::Context> context = CurrentContext();
  Array keys;
  List<v8::Name> names;
  List<v8::Value> values;
  if (!ReadKeys(context->Global(), &keys) || !Read(keys, &names)) abort();
  for (const Value name : names) {
    values.push_back(context->Global()->Get(context, name).ToLocalChecked());
  }
  return v8::Object::New(isolate, v8::Null(isolate), names.data(),
                         values.data(), names.size());
}

bool Add(Value snapshot, v8::Local<v8::Map> map, Object keys_so_far) {
  const v8::Local<v8::Context> context = CurrentContext();
  const Value yes = v8::True(v8::Isolate::GetCurrent());
  Value object;
  Value parent;
  List<v8::Name> keys;
  return ReadElements(snapshot, &object, &parent, &keys) &&
         std::ranges::all_of(keys,
                             [&](v8::Local<v8::Name> key) {
                               return keys_so_far
                                   ->CreateDataProperty(context, key, yes)
                                   .IsJust();
                             }) &&
         !map->Set(context, object, snapshot).IsEmpty();
}

bool MakeIndex() {
  if (!snapshots.IsEmpty()) return true;
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::Local<v8::Map> map = v8::Map::New(isolate);
  const Object keys = NewBareObject();
  const Array all = captured.Get(isolate);
  for (uint32_t i = 0; i < all->Length(); ++i) {
    if (!Add(ElementOf(all, i), map, keys)) return false;
  }
  snapshots.Reset(isolate, map);
  shared_keys.Reset(isolate, keys);
  return true;
}

// Adds the object's `prototype` to `pending`, if it has one.
bool FindPrototype(Object object, List<v8::Value>* pending) {
  const v8::Local<v8::Context> context = CurrentContext();
  const String key = Text("prototype");
  bool has = false;
  Value prototype;
  if (!object->HasOwnProperty(context, key).To(&has)) return false;
  if (!has) return true;
  if (!object->Get(context, key).ToLocal(&prototype)) return false;
  pending->push_back(prototype);
  return true;
}

}  // namespace

// No script has run, so nothing here can fail.
void Capture() {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::HandleScope handles(isolate);
  const v8::Local<v8::Context> context = CurrentContext();
  v8::ScriptCompiler::Source source(Text(kShared));
  List<v8::Value> objects;
  Object first;
  const Value lists = v8::ScriptCompiler::CompileFunction(context, &source)
                          .ToLocalChecked()
                          ->Call(context, v8::Undefined(isolate), 0, nullptr)
                          .ToLocalChecked();
  if (!ReadElements(lists, &first, &objects)) abort();
  first_originals.Set(isolate, first);
  List<v8::Value> all;
  for (size_t i = 0; i < objects.size(); ++i) {
    Object object;
    if (!Read(objects[i], &object) || !FindPrototype(object, &objects)) abort();
    all.push_back(SnapshotOf(object).ToLocalChecked());
  }
  captured.Set(isolate, ArrayOf(all));
  globals.Set(isolate, CopyOfGlobals());
}

Object Globals() { return globals.Get(v8::Isolate::GetCurrent()); }

Object FirstOriginals() {
  return first_originals.Get(v8::Isolate::GetCurrent());
}

MaybeValue Snapshots() {
  if (!MakeIndex()) return {};
  return snapshots.Get(v8::Isolate::GetCurrent());
}

MaybeValue SharedKeys() {
  if (!MakeIndex()) return {};
  return shared_keys.Get(v8::Isolate::GetCurrent());
}

void Share(const List<v8::Value>& exports) {
  if (!MakeIndex()) return;
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::Local<v8::Map> map = snapshots.Get(isolate);
  List<v8::Value> pending;
  for (const Value each : exports) {
    if (each->IsFunction()) pending.push_back(each);
  }
  for (size_t i = 0; i < pending.size(); ++i) {
    Object object;
    bool known = false;
    if (!Is(pending[i], &object)) continue;
    if (!map->Has(CurrentContext(), object).To(&known)) return;
    if (known) continue;
    Array snapshot;
    List<v8::Value> values;
    if (!SnapshotOf(object).ToLocal(&snapshot) ||
        !FindPrototype(object, &pending) ||
        !Read(ElementOf(snapshot, kValues), &values) ||
        !Add(snapshot, map, shared_keys.Get(isolate))) {
      return;
    }
    pending.push_back(ElementOf(snapshot, kParent));
    // A generator's results inherit from its own `prototype`.
    for (const Value each : values) {
      if (each->IsGeneratorFunction()) pending.push_back(each);
    }
  }
}

}  // namespace donky::built_ins
