#include "engine/node/environment.h"

#include <tuple>

#include "engine/locale.h"
#include "engine/reader.h"

namespace donky::node {
namespace {

using Info = v8::PropertyCallbackInfo<v8::Boolean>;
using Name = v8::Local<v8::Name>;

// Defining a property calls the setter too.
bool defining = false;

bool IsZone(Name name) {
  String text;
  return Is(name, &text) && text->Length() == 2 &&
         text->StringEquals(Text("TZ"));
}

v8::Intercepted Set(Name name, Value value, const Info& info) {
  if (defining) return v8::Intercepted::kNo;
  // A symbol fails to convert, whether it is the name or the value.
  String key;
  String text;
  if (!name->ToString(CurrentContext()).ToLocal(&key) ||
      !value->ToString(CurrentContext()).ToLocal(&text)) {
    return v8::Intercepted::kYes;
  }
  if (IsZone(key)) OverrideTimeZone(text);
  if (value->IsString()) return v8::Intercepted::kNo;
  GiveVariable(info.Holder(), key, text);
  return v8::Intercepted::kYes;
}

v8::Intercepted Delete(Name name, const Info& /*info*/) {
  if (IsZone(name)) RestoreTimeZone();
  return v8::Intercepted::kNo;
}

}  // namespace

v8::MaybeLocal<v8::Object> NewEnvironment() {
  const auto type = v8::ObjectTemplate::New(v8::Isolate::GetCurrent());
  type->SetHandler(
      v8::NamedPropertyHandlerConfiguration(nullptr, Set, nullptr, Delete));
  return type->NewInstance(CurrentContext());
}

void GiveVariable(v8::Local<v8::Object> environment, String name,
                  String value) {
  defining = true;
  std::ignore = environment->CreateDataProperty(CurrentContext(), name, value);
  defining = false;
}

}  // namespace donky::node
