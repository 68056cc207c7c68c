// This is the only file that looks inside V8's objects. It uses the offsets
// that v8-internal.h gives for V8's own inline functions.
#include "engine/shapes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#ifdef V8_ENABLE_DIRECT_HANDLE
#error "WordOf() takes a Local for the address of a slot."
#endif

namespace donky::shapes {
namespace {

using Object = v8::Local<v8::Object>;
using v8::internal::Address;
using v8::internal::Internals;

// The words of an object's header. Its fields follow.
enum Word : uint8_t { kHiddenClass, kOuterFields, kElements, kFirstField };
static_assert(Internals::kJSObjectHeaderSize ==
              kFirstField * v8::internal::kApiTaggedSize);

struct Template {
  std::string shape;
  v8::Global<v8::DictionaryTemplate> made;
};

struct HiddenClass {
  // Only a hint, because the collector may move it.
  Address last_seen = 0;
  // Weak, because it would keep its context alive.
  v8::Global<v8::Value> examined;
  std::string plain_shape;
};

std::array<Template, 128> templates;
std::array<HiddenClass, 127> hidden_classes;
// V8's one empty array, which never moves.
Address no_elements = 0;

Address AddressOf(Object object) {
  return v8::internal::ValueHelper::ValueAsAddress(*object);
}

Address RawWord(Object object, size_t word) {
  return Internals::ReadTaggedPointerField(
      AddressOf(object), static_cast<int>(word) * v8::internal::kApiTaggedSize);
}

Value WordOf(Object object, size_t word) {
  const Address slot = RawWord(object, word);
  return Value::New(v8::Isolate::GetCurrent(), std::bit_cast<Value>(&slot));
}

HiddenClass& EntryOf(Object object) {
  return hidden_classes[RawWord(object, kHiddenClass) % hidden_classes.size()];
}

// Takes the first of a shape's keys.
std::string_view TakeKey(Bytes* keys) {
  const Bytes key = keys->subspan(1, keys->front());
  *keys = keys->subspan(1 + key.size());
  return CharsOf(key);
}

// Empty if a key comes twice.
v8::Local<v8::DictionaryTemplate> NewTemplate(Bytes shape) {
  std::vector<std::string_view> names;
  for (Bytes keys = shape.subspan(1); !keys.empty();) {
    const std::string_view name = TakeKey(&keys);
    if (std::ranges::count(names, name) != 0) return {};
    names.push_back(name);
  }
  return v8::DictionaryTemplate::New(v8::Isolate::GetCurrent(), names);
}

}  // namespace

String KeyOf(Bytes shape, size_t index) {
  Bytes keys = shape.subspan(1);
  for (; index > 0; --index) TakeKey(&keys);
  return v8::String::NewFromOneByte(v8::Isolate::GetCurrent(), keys.data() + 1,
                                    v8::NewStringType::kInternalized,
                                    keys.front())
      .ToLocalChecked();
}

v8::Local<v8::DictionaryTemplate> TemplateOf(Bytes shape, uint32_t hash) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  Template& entry = templates[hash % templates.size()];
  if (entry.shape != CharsOf(shape)) {
    entry = {std::string(CharsOf(shape))};
  } else if (entry.made.IsEmpty()) {
    entry.made.Reset(isolate, NewTemplate(shape));
  }
  return entry.made.Get(isolate);
}

bool IsOrdinary(Object object) {
  return Internals::GetInstanceType(AddressOf(object)) ==
         Internals::kJSObjectType;
}

Layout LayoutOf(Object object) {
  HiddenClass& entry = EntryOf(object);
  if (entry.examined != WordOf(object, kHiddenClass)) {
    const Address seen = RawWord(object, kHiddenClass);
    return {.wanted = std::exchange(entry.last_seen, seen) == seen};
  }
  // A property whose key is an index does not change the hidden class.
  if (RawWord(object, kElements) != no_elements) return {};
  return {{reinterpret_cast<const uint8_t*>(entry.plain_shape.data()),
           entry.plain_shape.size()}};
}

void Examine(Object object, Bytes shape, std::span<MaybeValue> values) {
  const Object sample =
      NewTemplate(shape)->NewInstance(CurrentContext(), values);
  no_elements = RawWord(sample, kElements);
  const bool plain =
      RawWord(sample, kHiddenClass) == RawWord(object, kHiddenClass) &&
      RawWord(sample, kOuterFields) == no_elements;
  HiddenClass& entry = EntryOf(object);
  entry.examined.Reset(v8::Isolate::GetCurrent(), WordOf(object, kHiddenClass));
  entry.examined.SetWeak();
  entry.plain_shape = plain ? CharsOf(shape) : "";
}

Fields::Fields(Object object)
    : object_(object), hidden_class_(WordOf(object, kHiddenClass)) {}

Value Fields::At(size_t index) const {
  const Address expected =
      v8::internal::ValueHelper::ValueAsAddress(*hidden_class_);
  if (RawWord(object_, kHiddenClass) != expected) return {};
  return WordOf(object_, kFirstField + index);
}

}  // namespace donky::shapes
