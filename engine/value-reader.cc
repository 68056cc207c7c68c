#include "engine/value-reader.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "engine/clone.h"
#include "engine/code-cache.h"
#include "engine/handles/handles.h"
#include "engine/host.h"
#include "engine/reader.h"
#include "engine/shapes.h"
#include "engine/stop.h"

namespace donky {
namespace {

using shapes::CharsOf;

template <typename View, size_t kSize>
Value NewView(v8::Local<v8::ArrayBuffer> buffer, size_t offset, size_t size) {
  return offset % kSize == 0 ? View::New(buffer, offset, size / kSize)
                             : Value();
}

}  // namespace

bool ValueReader::Accept(protocol::Tag tag) {
  const bool found = !rest_.empty() && rest_.front() == tag;
  if (found) rest_ = rest_.subspan(1);
  return found;
}

Bytes ValueReader::Take(size_t size) {
  if (size > std::min<size_t>(rest_.size(), protocol::kMaxMessageSize)) {
    overrun_ = true;
    return rest_ = rest_.last(0);
  }
  return std::exchange(rest_, rest_.subspan(size)).first(size);
}

uint8_t ValueReader::TakeByte() {
  const Bytes bytes = Take(1);
  return bytes.empty() ? 0 : bytes.front();
}

uint32_t ValueReader::TakeNumber() {
  uint32_t number = 0;
  for (int shift = 0; shift < 32; shift += 7) {
    const uint8_t byte = TakeByte();
    number |= (byte & 127U) << shift;
    if (byte < 128) break;
  }
  return number;
}

double ValueReader::TakeDouble() {
  double number = 0;
  const Bytes bytes = Take(sizeof number);
  if (!bytes.empty()) memcpy(&number, bytes.data(), sizeof number);
  return number;
}

MaybeValue ValueReader::Fail() {
  if (!isolate_->HasPendingException()) {
    ThrowTypeError("A copy of a value could not be read.");
  }
  return {};
}

bool ValueReader::Read(Value* value) {
  if (ReadAny().ToLocal(value) && !overrun_) return true;
  Fail();
  return false;
}

bool ValueReader::ReadName(std::string* name) {
  const Bytes start = rest_;
  if (Accept(protocol::kLatin1)) {
    *name = CharsOf(TakeBytes());
    if (std::ranges::all_of(*name, isascii)) return true;
    rest_ = start;
  }
  Value value;
  String text;
  if (!Read(&value) || !donky::Read(value, &text)) return false;
  *name = Utf8(text);
  return true;
}

bool ValueReader::ReadArguments(Arguments* arguments) {
  Value value;
  if (!Accept(protocol::kArray)) {
    // One of the arguments holds the list.
    List<v8::Value> list;
    if (!Read(&value) || !donky::Read(value, &list)) return false;
    for (const Value each : list) arguments->Add(each);
    return true;
  }
  for (uint32_t left = TakeNumber(); left > 0; --left) {
    if (Accept(protocol::kHole)) {
      value = v8::Undefined(isolate_);
    } else if (!Read(&value)) {
      return false;
    }
    arguments->Add(value);
  }
  return true;
}

MaybeValue ValueReader::ReadAny() {
  const uint8_t tag = TakeByte();
  switch (tag) {
    case protocol::kUndefined:
      return v8::Undefined(isolate_);
    case protocol::kNull:
      return v8::Null(isolate_);
    case protocol::kFalse:
    case protocol::kTrue:
      return v8::Boolean::New(isolate_, tag == protocol::kTrue);
    case protocol::kInt32: {
      const uint32_t zigzag = TakeNumber();
      return v8::Integer::New(
          isolate_, static_cast<int32_t>((zigzag >> 1) ^ -(zigzag & 1)));
    }
    case protocol::kDouble:
      return v8::Number::New(isolate_, TakeDouble());
    case protocol::kLatin1: {
      const Bytes bytes = TakeBytes();
      return v8::String::NewFromOneByte(isolate_, bytes.data(),
                                        v8::NewStringType::kNormal,
                                        static_cast<int>(bytes.size()))
          .ToLocalChecked();
    }
    case protocol::kUtf16:
      return ReadUtf16();
    case protocol::kBigInt:
      return ReadBigInt();
    case protocol::kReference: {
      const auto found = shared_.find(TakeNumber());
      return found == shared_.end() ? Value() : found->second.Get(isolate_);
    }
    default:
      break;
  }
  if (Stopping() || !HasStackRoom()) return {};
  Id id;
  if ((tag & protocol::kSharedTag) != 0)
    id = message_.size() - rest_.size() - 1;
  v8::EscapableHandleScope scope(isolate_);
  return scope.EscapeMaybe(ReadObject(tag % protocol::kSharedTag, id));
}

MaybeValue ValueReader::ReadUtf16() {
  const Bytes bytes = TakeBytes();
  const auto* units = reinterpret_cast<const uint16_t*>(bytes.data());
  std::vector<uint16_t> aligned;
  if (reinterpret_cast<uintptr_t>(units) % 2 != 0 && bytes.size() > 1) {
    aligned.resize(bytes.size() / 2);
    memcpy(aligned.data(), bytes.data(), 2 * aligned.size());
    units = aligned.data();
  }
  return v8::String::NewFromTwoByte(isolate_, units, v8::NewStringType::kNormal,
                                    static_cast<int>(bytes.size() / 2))
      .ToLocalChecked();
}

MaybeValue ValueReader::ReadBigInt() {
  const int negative = TakeByte() & 1;
  const Bytes bytes = TakeBytes();
  std::vector<uint64_t> words(bytes.size() / sizeof(uint64_t) + 1);
  std::ranges::copy(bytes, reinterpret_cast<uint8_t*>(words.data()));
  return v8::BigInt::NewFromWords(context_, negative,
                                  static_cast<int>(words.size()), words.data());
}

ValueReader::Object ValueReader::Add(Id id, Object object) {
  if (id) shared_[*id].Reset(isolate_, object);
  return object;
}

MaybeValue ValueReader::ReadObject(uint8_t tag, Id id) {
  switch (tag) {
    case protocol::kShape:
    case protocol::kObject: {
      const uint8_t slot = TakeByte() % protocol::kShapeSlots;
      if (tag == protocol::kShape && !ReadShape(slot)) return {};
      if ((filled_slots_ >> slot & 1) == 0) return {};
      return ReadFields(shapes_[slot], id);
    }
    case protocol::kDictionary:
      return ReadProperties(Add(id, v8::Object::New(isolate_)));
    case protocol::kArray:
    case protocol::kSparseArray:
      return ReadArray(tag == protocol::kSparseArray, id);
    case protocol::kMap:
    case protocol::kSet:
      return ReadCollection(tag == protocol::kMap, id);
    case protocol::kError:
      return ReadError(id);
    default: {
      Value value;
      if (!ReadLeaf(tag).ToLocal(&value)) return {};
      if (Object object; Is(value, &object)) Add(id, object);
      return value;
    }
  }
}

// For an object that cannot hold itself.
MaybeValue ValueReader::ReadLeaf(uint8_t tag) {
  Value inside;
  switch (tag) {
    case protocol::kHandle:
      return ReadHandle();
    case protocol::kCode:
      if (!handles_.IsEmpty()) return {};
      return CodeCache::FromHost(TakeBytes());
    case protocol::kDate:
      return v8::Date::New(context_, TakeDouble());
    case protocol::kBoxed:
      if (!Read(&inside)) return {};
      return inside->ToObject(context_);
    case protocol::kRegExp: {
      const auto flags = static_cast<v8::RegExp::Flags>(
          TakeNumber() % (1U << v8::RegExp::kFlagCount));
      String source;
      if (!Read(&inside) || !Is(inside, &source)) return {};
      return v8::RegExp::New(context_, source, flags);
    }
    case protocol::kBuffer:
      return ReadBuffer();
    case protocol::kView:
      return ReadView();
    default:
      return {};
  }
}

MaybeValue ValueReader::ReadHandle() {
  const uint32_t number = TakeNumber();
  if (!handles_.IsEmpty()) return ElementOf(handles_, number);
  if (number != static_cast<uint32_t>(protocol::Service::kHandle)) {
    return NewHostFunction(number);
  }
  Value description;
  if (!Read(&description)) return {};
  return handles::Receive(description);
}

MaybeValue ValueReader::ReadBuffer() {
  const Bytes bytes = TakeBytes();
  v8::Local<v8::ArrayBuffer> buffer;
  if (!v8::ArrayBuffer::MaybeNew(
           isolate_, bytes.size(),
           v8::BackingStoreInitializationMode::kUninitialized)
           .ToLocal(&buffer)) {
    ThrowRangeError("Array buffer allocation failed");
    return {};
  }
  std::ranges::copy(bytes, static_cast<uint8_t*>(buffer->Data()));
  return buffer;
}

MaybeValue ValueReader::ReadView() {
  static constexpr std::array kMakers = {
#define DONKY_MAKER(Type, size) NewView<v8::Type, size>,
      DONKY_TYPED_ARRAYS(DONKY_MAKER) DONKY_MAKER(DataView, 1)
#undef DONKY_MAKER
  };
  const uint8_t type = TakeByte();
  const size_t offset = TakeNumber();
  const size_t size = TakeNumber();
  Value inside;
  v8::Local<v8::ArrayBuffer> buffer;
  if (type >= kMakers.size() || !Read(&inside) || !Is(inside, &buffer) ||
      offset + size > buffer->ByteLength()) {
    return {};
  }
  return kMakers[type](buffer, offset, size);
}

bool ValueReader::ReadShape(uint8_t slot) {
  const Bytes start = rest_;
  const uint8_t count = TakeByte();
  for (uint8_t i = 0; i < count; ++i) {
    const Bytes key = Take(TakeByte());
    if (!key.empty() && isdigit(key.front()) != 0) return false;
  }
  const Bytes bytes = start.first(start.size() - rest_.size());
  shapes_[slot] = {
      bytes.data(), static_cast<uint32_t>(bytes.size()),
      static_cast<uint32_t>(std::hash<std::string_view>()(CharsOf(bytes)))};
  filled_slots_ |= 1U << slot;
  return !overrun_ && count <= protocol::kMaxShapeKeys;
}

MaybeValue ValueReader::ReadFields(Shape shape, Id id) {
  const Bytes bytes(shape.bytes, shape.size);
  // What its fields may refer to must be made before them.
  Object object = id ? Add(id, v8::Object::New(isolate_)) : Object();
  const size_t first = fields_.size();
  fields_.reserve(protocol::kMaxShapeKeys);
  bool whole = true;
  for (uint8_t i = 0; i < bytes.front(); ++i) {
    Value value;
    if (Accept(protocol::kHole)) {
      whole = false;
    } else if (!Read(&value)) {
      return {};
    }
    fields_.emplace_back(value);
  }
  const std::span<MaybeValue> fields = std::span(fields_).subspan(first);
  v8::Local<v8::DictionaryTemplate> made;
  if (!id && whole && !fields.empty()) {
    made = shapes::TemplateOf(bytes, shape.hash);
  }
  if (!made.IsEmpty()) {
    object = made->NewInstance(context_, fields);
  } else {
    if (!id) object = v8::Object::New(isolate_);
    for (size_t i = 0; i < fields.size(); ++i) {
      Value value;
      if (fields[i].ToLocal(&value) &&
          object->CreateDataProperty(context_, shapes::KeyOf(bytes, i), value)
              .IsNothing()) {
        return {};
      }
    }
  }
  fields_.resize(first);
  return object;
}

MaybeValue ValueReader::ReadArray(bool sparse, Id id) {
  constexpr uint32_t kLastIndex = 0xfffffffe;
  const uint32_t length = TakeNumber();
  if (!sparse && length > rest_.size()) return {};
  v8::Local<v8::Array> array;
  if (!sparse && !id) {
    std::vector<uint32_t> holes;
    uint32_t index = 0;
    bool failed = false;
    const auto next = [&]() -> MaybeValue {
      Value element;
      if (!failed && Accept(protocol::kHole)) {
        holes.push_back(index);
      } else {
        failed = failed || !Read(&element);
      }
      ++index;
      return element.IsEmpty() ? Value(v8::Undefined(isolate_)) : element;
    };
    if (!v8::Array::New(context_, length, std::ref(next)).ToLocal(&array) ||
        failed) {
      return {};
    }
    for (const uint32_t hole : holes) {
      if (array->Delete(context_, hole).IsNothing()) return {};
    }
    return ReadProperties(array);
  }
  array = v8::Array::New(isolate_, sparse ? 0 : static_cast<int>(length));
  Add(id, array);
  // The last index makes V8 keep the elements in a table.
  if (sparse &&
      (array->CreateDataProperty(context_, kLastIndex, array).IsNothing() ||
       array->Delete(context_, kLastIndex).IsNothing() ||
       array->Set(context_, Text("length"), v8::Number::New(isolate_, length))
           .IsNothing())) {
    return {};
  }
  for (uint32_t i = 0; i < length && !Accept(protocol::kEnd); ++i) {
    const v8::HandleScope scope(isolate_);
    Value element;
    if (!Accept(protocol::kHole) &&
        (!Read(&element) ||
         array->CreateDataProperty(context_, i, element).IsNothing())) {
      return {};
    }
  }
  return ReadProperties(array);
}

MaybeValue ValueReader::ReadProperties(Object object,
                                       v8::PropertyAttribute attributes) {
  while (!Accept(protocol::kEnd)) {
    const v8::HandleScope scope(isolate_);
    Value key;
    String name;
    Value value;
    // An array would convert a value for its length.
    if (Stopping() || !Read(&key) || !Is(key, &name) || !Read(&value) ||
        (object->IsArray() && name->StringEquals(Text("length"))) ||
        object->DefineOwnProperty(context_, name, value, attributes)
            .IsNothing()) {
      return {};
    }
  }
  return object;
}

MaybeValue ValueReader::ReadCollection(bool is_map, Id id) {
  const auto map = is_map ? v8::Map::New(isolate_) : v8::Local<v8::Map>();
  const auto set = is_map ? v8::Local<v8::Set>() : v8::Set::New(isolate_);
  const Object collection = Add(id, is_map ? Object(map) : Object(set));
  while (!Accept(protocol::kEnd)) {
    const v8::HandleScope scope(isolate_);
    Value key;
    Value value;
    if (Stopping() || !Read(&key) ||
        (is_map ? !Read(&value) || map->Set(context_, key, value).IsEmpty()
                : set->Add(context_, key).IsEmpty())) {
      return {};
    }
  }
  return collection;
}

// It gets the stack of the script that reads it.
MaybeValue ValueReader::ReadError(Id id) {
  const uint8_t type = TakeByte();
  constexpr std::string_view kMessageKey = "\x08\x07message";
  static_assert(kMessageKey[0] == protocol::kLatin1);
  String message;
  if (CharsOf(rest_).starts_with(kMessageKey)) {
    Take(kMessageKey.size());
    if (Value value; !Read(&value) || !Is(value, &message)) return {};
  }
  Object error;
  if (type >= std::size(protocol::kErrorTypes) ||
      !donky::Read(NewError(type, message), &error) ||
      ReadProperties(Add(id, error), v8::DontEnum).IsEmpty() ||
      ReadProperties(error).IsEmpty() ||
      v8::Exception::CaptureStackTrace(context_, error).IsNothing()) {
    return {};
  }
  return error;
}

}  // namespace donky
