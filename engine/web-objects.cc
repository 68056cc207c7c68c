#include "engine/web-objects.h"

#include "engine/built-ins.h"
#include "engine/reader.h"

namespace donky {
namespace {

using Object = v8::Local<v8::Object>;

// For a prototype that no part exports. An iterator's class has no constructor
// to export, so it is known by its tag.
bool FindIteratorTag(Object prototype, String* name) {
  const v8::Local<v8::Context> context = CurrentContext();
  const auto key = v8::Symbol::GetToStringTag(v8::Isolate::GetCurrent());
  if (!prototype->HasRealNamedProperty(context, key).FromMaybe(false) ||
      prototype->HasRealNamedCallbackProperty(context, key).FromMaybe(true)) {
    return true;
  }
  Value value;
  if (!prototype->GetRealNamedProperty(context, key).ToLocal(&value)) {
    return false;
  }
  if (String tag; Is(value, &tag) && tag->Length() < 100 &&
                  Utf8(tag).ends_with("Iterator")) {
    *name = tag;
  }
  return true;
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
  const Value first = object->GetPrototype();
  if (harmless_ == first) return true;
  // The end of the chain is Object.prototype, or else has no class.
  for (Object link; Is(link.IsEmpty() ? first : link->GetPrototype(), &link) &&
                    !link->IsProxy() && !link->GetPrototype()->IsNull();) {
    v8::Local<v8::Map> snapshots;
    Value snapshot;
    if (!Read(built_ins::Snapshots(), &snapshots) ||
        !snapshots->Get(CurrentContext(), link).ToLocal(&snapshot) ||
        !(snapshot->IsUndefined() ? FindIteratorTag(link, name)
                                  : FindRecordedTag(snapshot, name))) {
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
