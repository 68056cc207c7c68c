#include "engine/define.h"

#include "engine/globals.h"
#include "engine/locale.h"
#include "engine/process.h"
#include "engine/reader.h"
#include "engine/stop.h"

namespace donky {
namespace {

// Whether a top-level `let`, `const` or `class` hides the global property of
// this name. V8 tells only by refusing a `var`, which otherwise changes
// nothing.
bool IsHidden(String name) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::TryCatch ignored(isolate);
  const String text = v8::String::Concat(isolate, Text("var "), name);
  v8::Local<v8::Script> script;
  // A reserved word does not compile.
  return v8::Script::Compile(CurrentContext(), text).ToLocal(&script) &&
         script->Run(CurrentContext()).IsEmpty();
}

bool SetGlobal(v8::Local<v8::Name> name, Value value) {
  const v8::Local<v8::Context> context = CurrentContext();
  const v8::Local<v8::Object> global = context->Global();
  if (global->CreateDataProperty(context, name, value).FromMaybe(false)) {
    return true;
  }
  // A `var` or a function keeps its attributes.
  v8::PropertyDescriptor only_value(value);
  return global->HasOwnProperty(context, name).FromMaybe(false) &&
         global->DefineProperty(context, name, only_value).FromMaybe(false);
}

Value Refuse(protocol::Refusal refusal, Value name) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  Value parts[] = {v8::Integer::New(isolate, static_cast<int>(refusal)), name};
  return v8::Array::New(isolate, parts, std::size(parts));
}

}  // namespace

MaybeValue Define(Value settings, Value given) {
  bool with_fetch = false;
  std::optional<String> zone;
  std::optional<String> locale;
  std::optional<v8::Local<v8::Object>> node;
  List<v8::String> doubtful;
  v8::Local<v8::Object> globals;
  List<v8::Name> names;
  if (!ReadElements(settings, &with_fetch, &zone, &locale, &node, &doubtful) ||
      !Read(given, &globals) || !Read(KeysOf(globals), &names)) {
    return {};
  }
  if (zone && !SetTimeZone(*zone)) {
    return Refuse(protocol::Refusal::kUnknownZone, *zone);
  }
  if (locale && !SetLocale(*locale)) {
    return Refuse(protocol::Refusal::kUnknownLocale, *locale);
  }
  if (node && !process::Configure(*node)) return {};
  if (with_fetch) InstallGlobals(GlobalGroup::kFetch);
  for (const v8::Local<v8::Name> name : names) {
    Value value;
    if (Stopping() || !globals->Get(CurrentContext(), name).ToLocal(&value)) {
      return {};
    }
    if (!SetGlobal(name, value)) {
      return Refuse(protocol::Refusal::kReadOnly, name);
    }
  }
  for (const String name : doubtful) {
    if (IsHidden(name)) return Refuse(protocol::Refusal::kHidden, name);
  }
  return v8::Undefined(v8::Isolate::GetCurrent());
}

}  // namespace donky
