#include "engine/value-writer.h"

#include <algorithm>
#include <cstring>

#include "engine/clone.h"
#include "engine/contexts.h"
#include "engine/parts.h"
#include "engine/reader.h"
#include "engine/shapes.h"
#include "engine/stop.h"

namespace donky {
namespace {

using Step = v8::Array::CallbackResult;

constexpr auto kEnumerableStrings =
    static_cast<v8::PropertyFilter>(v8::ONLY_ENUMERABLE | v8::SKIP_SYMBOLS);

struct Writing {
  Writing() { ++handles::writers; }
  Writing(const Writing&) = delete;
  Writing& operator=(const Writing&) = delete;
  ~Writing() { --handles::writers; }
};

// `visit` must run no script. It returns whether to go on.
template <typename Visit>
bool Iterate(v8::Local<v8::Context> context, v8::Local<v8::Array> array,
             Visit visit) {
  const auto callback = [](uint32_t index, Value element, void* data) {
    return (*static_cast<Visit*>(data))(index, element) ? Step::kContinue
                                                        : Step::kBreak;
  };
  return array->Iterate(context, callback, &visit).IsJust();
}

// The primitive in `object`, if there is one that can be copied.
Value Unbox(v8::Local<v8::Object> object) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  if (v8::Local<v8::StringObject> box; Is(object, &box)) return box->ValueOf();
  if (v8::Local<v8::BigIntObject> box; Is(object, &box)) return box->ValueOf();
  if (v8::Local<v8::NumberObject> box; Is(object, &box)) {
    return v8::Number::New(isolate, box->ValueOf());
  }
  if (v8::Local<v8::BooleanObject> box; Is(object, &box)) {
    return v8::Boolean::New(isolate, box->ValueOf());
  }
  return {};
}

// Whether it is of a subclass of Uint8Array, as a Buffer is.
bool IsBuffer(v8::Local<v8::ArrayBufferView> view) {
  return view->IsUint8Array() &&
         view->GetPrototype() !=
             v8::Uint8Array::New(view->Buffer(), 0, 0)->GetPrototype();
}

}  // namespace

uint32_t Identities::FindOrAdd(v8::Local<v8::Object> object, uint32_t offset) {
  if (entries_.size() >= buckets_.size()) {
    buckets_.assign(std::max<size_t>(64, 2 * buckets_.size()), nullptr);
    for (Entry& each : entries_) {
      each.older = std::exchange(Bucket(each.hash), &each);
    }
  }
  const auto hash = static_cast<uint32_t>(object->GetIdentityHash());
  for (const Entry* each = Bucket(hash); each != nullptr; each = each->older) {
    if (each->hash == hash && each->object == object) return each->offset;
  }
  Bucket(hash) = &entries_.emplace_back(
      Entry{{v8::Isolate::GetCurrent(), object}, offset, hash, Bucket(hash)});
  return offset;
}

void Identities::ForgetFrom(uint32_t offset) {
  while (!entries_.empty() && entries_.back().offset >= offset) {
    Bucket(entries_.back().hash) = entries_.back().older;
    entries_.pop_back();
  }
}

void ValueWriter::Reserve(size_t size) {
  if (message_.size + size > capacity_) Grow(message_.size + size);
}

// It may go a little past the limit. Write() and PutBytes() stop it there.
void ValueWriter::Grow(size_t needed) {
  constexpr size_t kSlack = 1000;
  const size_t roomy = capacity_ + capacity_ / 2;
  capacity_ =
      std::max(needed, std::min<size_t>(roomy, protocol::kMaxMessageSize));
  capacity_ += kSlack;
  donky::Reserve(&message_, capacity_);
}

void ValueWriter::PutByte(uint8_t byte) {
  Reserve(1);
  message_.bytes.get()[message_.size++] = byte;
}

void ValueWriter::PutRaw(const void* bytes, size_t size) {
  Reserve(size);
  memcpy(At(Offset()), bytes, size);
  message_.size += size;
}

void ValueWriter::PutNumber(size_t number) {
  for (; number >= 128; number >>= 7) {
    PutByte(static_cast<uint8_t>(number | 128));
  }
  PutByte(static_cast<uint8_t>(number));
}

void ValueWriter::PutDouble(protocol::Tag tag, double number) {
  PutByte(tag);
  PutRaw(&number, sizeof number);
}

bool ValueWriter::PutBytes(const void* bytes, size_t size) {
  PutNumber(size);
  if (!Fits(size)) return false;
  if (size != 0) PutRaw(bytes, size);
  return true;
}

bool ValueWriter::Fits(size_t size) {
  too_large_ |= discarded_ + message_.size + size > protocol::kMaxMessageSize;
  return !too_large_;
}

void ValueWriter::WriteInt32(int32_t number) {
  PutByte(protocol::kInt32);
  PutNumber(static_cast<uint32_t>(number) << 1 ^
            static_cast<uint32_t>(number >> 31));
}

bool ValueWriter::Refuse(Value value, Value reason) {
  refusal_.emplace_back(isolate_, value);
  refusal_.emplace_back(isolate_, reason);
  return false;
}

bool ValueWriter::FailAt(Value step) {
  if (!refusal_.empty()) refusal_.emplace_back(isolate_, step);
  return false;
}

bool ValueWriter::FailAt(uint32_t index) {
  return FailAt(v8::Integer::NewFromUnsigned(isolate_, index));
}

bool ValueWriter::ThrowRefusal(std::string_view name) {
  if (refusal_.empty() || Stopping()) return false;
  List<v8::Value> parts;
  for (const auto& each : refusal_) parts.push_back(each.Get(isolate_));
  Value arguments[] = {Text(name),
                       v8::Array::New(isolate_, parts.data(), parts.size())};
  if (Value error;
      CallPart("clone", Text("newRefusal"), arguments).ToLocal(&error)) {
    isolate_->ThrowException(error);
  }
  return false;
}

// For what is not known to be copyable.
bool ValueWriter::AskV8(Value value) {
  if (!handles_.IsEmpty()) return CheckCloneable(value);
  const v8::TryCatch caught(isolate_);
  if (CheckCloneable(value)) return true;
  return caught.CanContinue() && caught.HasCaught() &&
         Refuse(value, caught.Exception());
}

bool ValueWriter::RefuseIfWeb(Object object) {
  if (!handles_.IsEmpty()) return true;
  String name;
  return web_objects_.FindClass(object, &name) &&
         (name.IsEmpty() || Refuse(object, v8::Undefined(isolate_)));
}

bool ValueWriter::WriteRoot(Value value, std::string_view name) {
  const Writing writing;
  return Write(value) || ThrowRefusal(name);
}

bool ValueWriter::Write(Value value) {
  if (Stopping()) return false;
  if (WritePrimitive(value)) return Fits(0);
  if (too_large_) return false;
  if (Object object; Is(value, &object)) return WriteObject(object) && Fits(0);
  if (v8::Local<v8::BigInt> big; Is(value, &big)) return WriteBigInt(big);
  return AskV8(value);  // It is a symbol, so this fails.
}

bool ValueWriter::WriteArguments(const CallInfo& info) {
  const Writing writing;
  PutByte(protocol::kArray);
  PutNumber(static_cast<size_t>(info.Length()));
  for (int i = 0; i < info.Length(); ++i) {
    if (!Write(info[i])) {
      return FailAt(static_cast<uint32_t>(i)) || ThrowRefusal("arguments");
    }
  }
  PutByte(protocol::kEnd);
  return Fits(0);
}

// For those that need no script and no handle. False for any other value.
bool ValueWriter::WritePrimitive(Value value) {
  if (String text; Is(value, &text)) {
    // Before V8 joins the pieces of a string that is too long.
    if (!Fits(static_cast<size_t>(text->Length()))) return false;
    const v8::String::ValueView view(isolate_, text);
    PutByte(view.is_one_byte() ? protocol::kLatin1 : protocol::kUtf16);
    if (view.is_one_byte()) return PutBytes(view.data8(), view.length());
    return PutBytes(view.data16(), size_t{2} * view.length());
  }
  if (double number = 0; Is(value, &number)) {
    if (int32_t integer = 0; Is(value, &integer)) {
      WriteInt32(integer);
    } else {
      PutDouble(protocol::kDouble, number);
    }
  } else if (bool truth = false; Is(value, &truth)) {
    PutByte(truth ? protocol::kTrue : protocol::kFalse);
  } else if (value->IsNullOrUndefined()) {
    PutByte(value->IsNull() ? protocol::kNull : protocol::kUndefined);
  } else {
    return false;
  }
  return true;
}

bool ValueWriter::WriteBigInt(v8::Local<v8::BigInt> number) {
  int negative = 0;
  int count = number->WordCount();
  std::vector<uint64_t> words(static_cast<size_t>(count));
  number->ToWordsArray(&negative, &count, words.data());
  PutByte(protocol::kBigInt);
  PutByte(static_cast<uint8_t>(negative));
  return PutBytes(words.data(), words.size() * sizeof(uint64_t));
}

bool ValueWriter::WriteObject(Object object) {
  const uint32_t offset = identities_.FindOrAdd(object, Offset());
  if (offset != Offset()) {
    *At(offset) |= protocol::kSharedTag;
    PutByte(protocol::kReference);
    PutNumber(offset);
    return true;
  }
  if (!HasStackRoom()) return false;
  const v8::HandleScope scope(isolate_);
  if (!handles_.IsEmpty() &&
      (IsHandle(object) || contexts::IsSpecialBuffer(object))) {
    const uint32_t index = handles_->Length();
    PutByte(protocol::kHandle);
    PutNumber(index);
    return handles_->CreateDataProperty(context_, index, object).IsJust();
  }
  if (shapes::IsOrdinary(object)) return WriteOrdinary(object);
  if (Array array; Is(object, &array)) return WriteArray(array);
  return WriteBuiltIn(object);
}

// Empty if `object` is to be copied.
std::optional<bool> ValueWriter::WriteIfHandle(Object object) {
  Value description;
  if (!handles::Send(object, sending_, &description)) return false;
  if (description.IsEmpty()) return std::nullopt;
  if (!description->IsArray()) return Refuse(object, description);
  PutByte(protocol::kHandle);
  PutNumber(static_cast<size_t>(protocol::Service::kHandle));
  return Write(description);
}

bool ValueWriter::WriteBuiltIn(Object object) {
  if (v8::Local<v8::ArrayBufferView> view; Is(object, &view)) {
    return WriteView(view);
  }
  if (v8::Local<v8::ArrayBuffer> buffer;
      Is(object, &buffer) && !buffer->WasDetached()) {
    PutByte(protocol::kBuffer);
    return PutBytes(buffer->Data(), buffer->ByteLength());
  }
  if (v8::Local<v8::Map> map; Is(object, &map)) {
    return WriteItems(protocol::kMap, map->AsArray());
  }
  if (v8::Local<v8::Set> set; Is(object, &set)) {
    return WriteItems(protocol::kSet, set->AsArray());
  }
  if (v8::Local<v8::Date> date; Is(object, &date)) {
    PutDouble(protocol::kDate, date->ValueOf());
    return true;
  }
  if (v8::Local<v8::RegExp> pattern; Is(object, &pattern)) {
    PutByte(protocol::kRegExp);
    PutNumber(pattern->GetFlags());
    return Write(pattern->GetSource());
  }
  if (object->IsNativeError()) return WriteError(object);
  if (const Value inside = Unbox(object); !inside.IsEmpty()) {
    PutByte(protocol::kBoxed);
    return Write(inside);
  }
  if (const auto written = WriteIfHandle(object)) return *written;
  // Only process.env has an interceptor. V8 refuses the rest by name, except a
  // few such as Object.prototype.
  return (object->HasNamedLookupInterceptor() || AskV8(object)) &&
         WriteByKeys(object, false);
}

// `value` is left empty if a getter has deleted the property.
bool ValueWriter::Get(Object object, Value key, Value* value) {
  if (Stopping() || !object->Get(context_, key).ToLocal(value)) return false;
  v8::Local<v8::Name> name;
  if ((*value)->IsUndefined() && Is(key, &name) &&
      !object->HasOwnProperty(context_, name).FromMaybe(false)) {
    value->Clear();
  }
  return true;
}

bool ValueWriter::WriteField(Value value) {
  if (!value.IsEmpty()) return Write(value);
  PutByte(protocol::kHole);
  return true;
}

bool ValueWriter::WriteOrdinary(Object object) {
  const shapes::Layout layout = shapes::LayoutOf(object);
  // An object with a plain layout inherits only from Object.prototype.
  if (layout.shape.empty()) {
    if (const auto written = WriteIfHandle(object)) return *written;
    return RefuseIfWeb(object) && WriteByKeys(object, layout.wanted);
  }
  const Shape shape = PutShape(layout.shape);
  const shapes::Fields fields(object);
  for (size_t i = 0, count = layout.shape.front(); i < count; ++i) {
    Value value = fields.At(i);
    if (value.IsEmpty() &&
        !Get(object, shapes::KeyOf(BytesAt(shape), i), &value)) {
      return false;
    }
    if (!WriteField(value)) return FailAt(shapes::KeyOf(BytesAt(shape), i));
  }
  return true;
}

bool ValueWriter::WriteByKeys(Object object, bool examine) {
  Array keys;
  if (!Read(KeysOf(object), &keys)) return false;
  if (!ListKeys(keys)) {
    PutByte(protocol::kDictionary);
    return WriteProperties(object, keys, 0, 0);
  }
  const Shape shape = PutShape(listed_keys_);
  std::vector<MaybeValue> values;
  for (uint32_t i = 0, count = keys->Length(); i < count; ++i) {
    Value key;
    Value value;
    if (!keys->Get(context_, i).ToLocal(&key) || !Get(object, key, &value)) {
      return false;
    }
    if (!WriteField(value)) return FailAt(key);
    examine = examine && !value.IsEmpty();
    if (examine) values.emplace_back(value);
  }
  if (examine) shapes::Examine(object, BytesAt(shape), values);
  return true;
}

// Puts the keys in `listed_keys_`, if they can be a shape.
bool ValueWriter::ListKeys(Array keys) {
  const uint32_t count = keys->Length();
  bool suits = count <= protocol::kMaxShapeKeys;
  listed_keys_.reserve(256);
  listed_keys_.assign(1, static_cast<uint8_t>(count));
  Iterate(context_, keys, [&](uint32_t /*index*/, Value key) {
    String text;
    suits = suits && Is(key, &text);
    if (!suits) return false;
    const v8::String::ValueView view(isolate_, text);
    suits = view.is_one_byte() && view.length() < 128 &&
            (view.length() == 0 || isdigit(*view.data8()) == 0);
    if (!suits) return false;
    listed_keys_.push_back(static_cast<uint8_t>(view.length()));
    listed_keys_.insert(listed_keys_.end(), view.data8(),
                        view.data8() + view.length());
    return true;
  });
  return suits;
}

// Writes an object's tag, with the keys unless a slot has them.
ValueWriter::Shape ValueWriter::PutShape(Bytes keys) {
  for (uint32_t i = std::min(shape_count_, protocol::kShapeSlots); i-- > 0;) {
    if (shapes::CharsOf(BytesAt(shapes_[i])) == shapes::CharsOf(keys)) {
      PutByte(protocol::kObject);
      PutNumber(i);
      return shapes_[i];
    }
  }
  const uint32_t slot = shape_count_++ % protocol::kShapeSlots;
  PutByte(protocol::kShape);
  PutNumber(slot);
  shapes_[slot] = {Offset(), static_cast<uint32_t>(keys.size())};
  PutRaw(keys.data(), keys.size());
  return shapes_[slot];
}

// Iterating is several times faster than getting each element. It leaves the
// element at which it stops in `next`, so that no getter runs twice.
bool ValueWriter::WriteLeadingPrimitives(Array array, uint32_t length,
                                         uint32_t* count, Value* next) {
  v8::Global<v8::Value> last;
  const bool iterated =
      Iterate(context_, array, [&](uint32_t index, Value element) {
        if (index != *count || index == length) return false;
        if (Stopping() || element->IsUndefined() || !WritePrimitive(element)) {
          last.Reset(isolate_, element);
          return false;
        }
        ++*count;
        return Fits(0);
      });
  *next = last.Get(isolate_);
  return iterated && !too_large_;
}

bool ValueWriter::WriteArray(Array array) {
  constexpr int64_t kLongestGap = 64;
  constexpr int64_t kHolesForEachElement = 8;
  const uint32_t start = Offset();
  const uint32_t length = array->Length();
  PutByte(protocol::kArray);
  PutNumber(length);
  uint32_t i = 0;
  Value next;
  if (!WriteLeadingPrimitives(array, length, &i, &next)) return false;
  // Elements pay for holes, so the time is linear in the elements alone.
  for (int64_t gap = -kHolesForEachElement * i; i < length && gap < kLongestGap;
       ++i) {
    const v8::HandleScope scope(isolate_);
    Value element = std::exchange(next, {});
    if (element.IsEmpty() && !array->Get(context_, i).ToLocal(&element)) {
      return false;
    }
    if (element->IsUndefined() && !HasElement(array, i)) {
      PutByte(protocol::kHole);
      ++gap;
    } else {
      if (!Write(element)) return FailAt(i);
      gap -= kHolesForEachElement;
    }
  }
  if (i < length) {
    *At(start) = (*At(start) & protocol::kSharedTag) | protocol::kSparseArray;
    PutByte(protocol::kEnd);
  }
  Array keys;
  return array
             ->GetPropertyNames(context_, v8::KeyCollectionMode::kOwnOnly,
                                kEnumerableStrings,
                                i < length ? v8::IndexFilter::kIncludeIndices
                                           : v8::IndexFilter::kSkipIndices)
             .ToLocal(&keys) &&
         WriteProperties(array, keys, i, length);
}

// Of the keys that are numbers, it takes those from `first` up to `end`.
bool ValueWriter::WriteProperties(Object object, Array keys, uint32_t first,
                                  uint32_t end) {
  for (uint32_t i = 0, count = keys->Length(); i < count; ++i) {
    const v8::HandleScope scope(isolate_);
    Value key;
    String name;
    Value value;
    if (!keys->Get(context_, i).ToLocal(&key)) return false;
    if (uint32_t index = 0;
        Is(key, &index) && (index < first || index >= end)) {
      continue;
    }
    if (!key->ToString(context_).ToLocal(&name) || !Get(object, name, &value)) {
      return false;
    }
    if (!value.IsEmpty() && !(Write(name) && Write(value))) return FailAt(name);
  }
  PutByte(protocol::kEnd);
  return true;
}

bool ValueWriter::WriteItems(protocol::Tag tag, Array items) {
  PutByte(tag);
  for (uint32_t i = 0, count = items->Length(); i < count; ++i) {
    const v8::HandleScope scope(isolate_);
    Value item;
    if (!items->Get(context_, i).ToLocal(&item)) return false;
    if (Write(item)) continue;
    if (refusal_.empty()) return false;
    Value step[] = {v8::Integer::NewFromUnsigned(isolate_, i),
                    v8::Boolean::New(isolate_, tag == protocol::kMap),
                    ElementOf(items, i - i % 2)};
    return FailAt(v8::Array::New(isolate_, step, std::size(step)));
  }
  PutByte(protocol::kEnd);
  return true;
}

bool ValueWriter::WriteView(v8::Local<v8::ArrayBufferView> view) {
  static constexpr bool (v8::Value::* kTests[])() const = {
#define DONKY_TEST(Type, size) &v8::Value::Is##Type,
      DONKY_TYPED_ARRAYS(DONKY_TEST)
#undef DONKY_TEST
  };
  const v8::Local<v8::ArrayBuffer> buffer = view->Buffer();
  // It may be out of its buffer's bounds, which V8 refuses.
  if (view->ByteLength() == 0 && buffer->IsResizableByUserJavaScript() &&
      !AskV8(view)) {
    return false;
  }
  const auto* found =
      std::ranges::find_if(kTests, [&](auto test) { return (**view.*test)(); });
  PutByte(protocol::kView);
  PutByte(static_cast<uint8_t>(found - kTests));
  // A small Buffer is a window on a pool that holds others.
  const bool alone = view->ByteLength() < buffer->ByteLength() &&
                     handles_.IsEmpty() && IsBuffer(view);
  PutNumber(alone ? 0 : view->ByteOffset());
  PutNumber(view->ByteLength());
  if (!alone) return Write(buffer);
  PutByte(protocol::kBuffer);
  return PutBytes(BytesOf(view).data(), view->ByteLength());
}

// A DOMException's name, message and code are not its own properties. Returns
// false, and leaves `fields` alone, for any other error.
bool ValueWriter::FindWebFields(Object error, Object* fields) {
  // The commonest errors have no tag, and need no search.
  if (!handles_.IsEmpty() ||
      error
          ->GetRealNamedPropertyAttributesInPrototypeChain(
              context_, v8::Symbol::GetToStringTag(isolate_))
          .IsNothing()) {
    return false;
  }
  const v8::TryCatch ignored(isolate_);
  String name;
  Value argument = error;
  return web_objects_.FindClass(error, &name) && !name.IsEmpty() &&
         Read(CallPart("clone", Text("fieldsOf"), {&argument, 1}), fields);
}

bool ValueWriter::WriteError(Object error) {
  Object fields = error;
  const bool is_web = FindWebFields(error, &fields);
  const auto has = [&](const char* key) {
    return error->HasOwnProperty(context_, Text(key)).FromMaybe(false);
  };
  String name;
  {
    const v8::TryCatch ignored(isolate_);
    if (Value given; fields->Get(context_, Text("name")).ToLocal(&given)) {
      Is(given, &name);
    }
  }
  const auto* type =
      std::ranges::find_if(protocol::kErrorTypes, [&](auto each) {
        return !name.IsEmpty() && name->StringEquals(Text(each));
      });
  const bool built_in = type != std::end(protocol::kErrorTypes);
  PutByte(protocol::kError);
  PutByte(built_in ? static_cast<uint8_t>(type - protocol::kErrorTypes) : 0);
  if (((is_web || has("message")) &&
       !WriteErrorField(fields, Text("message"), true)) ||
      (!built_in && !name.IsEmpty() && !(Write(Text("name")) && Write(name))) ||
      !WriteErrorField(error, Text("stack")) ||
      (has("cause") && !WriteErrorField(error, Text("cause")))) {
    return false;
  }
  PutByte(protocol::kEnd);
  if (is_web && !WriteErrorField(fields, Text("code"))) return false;
  // An AggregateError's are not enumerable.
  if (has("errors") && !WriteErrorField(error, Text("errors"))) return false;
  List<v8::String> keys;
  // KeysOf() would fail on a full stack, which may be what the error is about.
  if (!Read(error->GetOwnPropertyNames(context_, kEnumerableStrings,
                                       v8::KeyConversionMode::kConvertToString),
            &keys)) {
    return false;
  }
  for (const String key : keys) {
    if (!WriteErrorField(error, key)) return false;
  }
  PutByte(protocol::kEnd);
  return true;
}

// Leaves the field out if it cannot be copied.
bool ValueWriter::WriteErrorField(Object error, String key, bool as_text) {
  const v8::TryCatch ignored(isolate_);
  const uint32_t start = Offset();
  // Whoever handles an error expects only data in it.
  const auto sending = std::exchange(sending_, handles::Sending::kData);
  Value value;
  const bool written =
      !Stopping() && error->Get(context_, key).ToLocal(&value) &&
      (!as_text || value->ToString(context_).ToLocal(&value)) && Write(key) &&
      Write(value);
  sending_ = sending;
  if (written) return true;
  refusal_.clear();
  discarded_ += message_.size - start;
  message_.size = start;
  identities_.ForgetFrom(start);
  shape_count_ = 0;
  return !Stopping() && Fits(0);
}

}  // namespace donky
