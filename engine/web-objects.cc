#include "engine/web-objects.h"

#include "engine/built-ins.h"
#include "engine/reader.h"

namespace donky {
namespace {

using Object = v8::Local<v8::Object>;

// The end of a chain is Object.prototype, or else has no class, so it is not
// counted.
bool FindParent(Object object, Object* parent) {
  return Is(object->GetPrototype(), parent) && !(*parent)->IsProxy() &&
         !(*parent)->GetPrototype()->IsNull();
}

// Undefined unless it is an own data property.
Value DataAt(Object object, v8::Local<v8::Name> key) {
  const v8::Local<v8::Context> context = CurrentContext();
  const Value none = v8::Undefined(v8::Isolate::GetCurrent());
  if (!object->HasRealNamedProperty(context, key).FromMaybe(false) ||
      object->HasRealNamedCallbackProperty(context, key).FromMaybe(true)) {
    return none;
  }
  return object->GetRealNamedProperty(context, key).FromMaybe(none);
}

bool IsNodes(Value type) {
  v8::Local<v8::Function> function;
  String file;
  if (!Is(type, &function)) return false;
  const Value name = function->GetScriptOrigin().ResourceName();
  return !name.IsEmpty() && Is(name, &file) &&
         Utf8(file).starts_with("node:internal/");
}

// No part exports the classes of iterators, nor Node's, such as KeyObject.
void FindUnrecordedTag(Object prototype, String* name) {
  constexpr int kMaxLength = 100;
  const auto key = v8::Symbol::GetToStringTag(v8::Isolate::GetCurrent());
  String tag;
  if (Is(DataAt(prototype, key), &tag) && tag->Length() < kMaxLength &&
      (Utf8(tag).ends_with("Iterator") ||
       IsNodes(DataAt(prototype, Text("constructor"))))) {
    *name = tag;
  }
}

// `snapshot` is a Snapshot of runtime/engine.d.ts.
bool FindRecordedTag(Value snapshot, String* name) {
  Value object;
  Value parent;
  v8::Local<v8::Array> keys;
  v8::Local<v8::Array> values;
  if (!ReadElements(snapshot, &object, &parent, &keys, &values)) return false;
  // Symbols come last.
  for (uint32_t i = keys->Length(); i-- > 0;) {
    const Value key = ElementOf(keys, i);
    if (!key->IsSymbol()) break;
    if (key == v8::Symbol::GetToStringTag(v8::Isolate::GetCurrent())) {
      Is(ElementOf(values, i), name);
    }
  }
  return true;
}

}  // namespace

bool WebObjects::FindClass(Object object, String* name) {
  Object first;
  if (!FindParent(object, &first) || harmless_ == first) return true;
  for (Object link = object; FindParent(link, &link);) {
    v8::Local<v8::Map> snapshots;
    Value snapshot;
    if (!Read(built_ins::Snapshots(), &snapshots) ||
        !snapshots->Get(CurrentContext(), link).ToLocal(&snapshot)) {
      return false;
    }
    if (snapshot->IsUndefined()) {
      FindUnrecordedTag(link, name);
    } else if (!FindRecordedTag(snapshot, name)) {
      return false;
    }
    if (!name->IsEmpty()) return true;
  }
  harmless_.Reset(v8::Isolate::GetCurrent(), first);
  return true;
}

MaybeValue WebClassOf(Object object) {
  String name;
  if (!WebObjects().FindClass(object, &name)) return {};
  if (name.IsEmpty()) return v8::Undefined(v8::Isolate::GetCurrent());
  return name;
}

}  // namespace donky
