#include "engine/node/environment.h"

#include <algorithm>
#include <tuple>

#include "engine/locale.h"
#include "engine/reader.h"

// From ICU's ucal.h, which V8 links but does not install.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int32_t ucal_getDefaultTimeZone_78(char16_t* result,
                                              int32_t capacity, int* status);

namespace donky::node {
namespace {

using Info = v8::PropertyCallbackInfo<v8::Boolean>;
using Name = v8::Local<v8::Name>;

// Defining a property calls the setter too.
bool defining = false;

// The tenant's own zone, while a script's TZ has taken its place.
char own_zone[128];

bool IsZone(Name name) {
  String text;
  return Is(name, &text) && text->Length() == 2 &&
         text->StringEquals(Text("TZ"));
}

void ChangeZone(String name) {
  if (own_zone[0] == 0) {
    char16_t wide[std::size(own_zone)] = {};
    int status = 0;
    ucal_getDefaultTimeZone_78(wide, std::size(wide) - 1, &status);
    std::ranges::transform(wide, own_zone, [](char16_t character) {
      return static_cast<char>(character);
    });
  }
  if (!SetTimeZone(name)) SetTimeZone(Text("UTC"));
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
  if (IsZone(key)) ChangeZone(text);
  if (value->IsString()) return v8::Intercepted::kNo;
  GiveVariable(info.Holder(), key, text);
  return v8::Intercepted::kYes;
}

v8::Intercepted Delete(Name name, const Info& /*info*/) {
  if (own_zone[0] != 0 && IsZone(name)) {
    SetTimeZone(Text(own_zone));
    own_zone[0] = 0;
  }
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
