#include "engine/values.h"

#include "engine/host.h"

namespace donky {
namespace {

class Writer final : public v8::ValueSerializer::Delegate {
 public:
  void ThrowDataCloneError(v8::Local<v8::String> message) override {
    const Value error = v8::Exception::Error(message);
    error.As<v8::Object>()
        ->CreateDataProperty(CurrentContext(), Text("name"),
                             Text("DataCloneError"))
        .Check();
    v8::Isolate::GetCurrent()->ThrowException(error);
  }

  // V8 would report a failure as a value that cannot be cloned.
  void* ReallocateBufferMemory(void* old, size_t size,
                               size_t* actual) override {
    void* grown = realloc(old, size);
    if (grown == nullptr) ExitOutOfMemory();
    *actual = size;
    return grown;
  }

  v8::Maybe<uint32_t> GetWasmModuleTransferId(
      v8::Isolate* /*isolate*/,
      v8::Local<v8::WasmModuleObject> /*module*/) override {
    ThrowDataCloneError(Text("A WebAssembly.Module could not be cloned."));
    return v8::Nothing<uint32_t>();
  }

  v8::Maybe<uint32_t> GetSharedArrayBufferId(
      v8::Isolate* /*isolate*/,
      v8::Local<v8::SharedArrayBuffer> /*buffer*/) override {
    ThrowDataCloneError(Text("A SharedArrayBuffer could not be cloned."));
    return v8::Nothing<uint32_t>();
  }
};

class Reader final : public v8::ValueDeserializer::Delegate {
 public:
  explicit Reader(const Message& message)
      : values(v8::Isolate::GetCurrent(), message.bytes.get(), message.size,
               this) {}

  // The only host objects are functions, each sent as its number.
  v8::MaybeLocal<v8::Object> ReadHostObject(v8::Isolate* /*isolate*/) override {
    uint32_t number = 0;
    v8::Local<v8::Function> function;
    if (!values.ReadUint32(&number) ||
        !NewHostFunction(number).ToLocal(&function)) {
      return {};
    }
    return function;
  }

  v8::ValueDeserializer values;
};

template <typename Visit>
bool ForEachProperty(v8::Local<v8::Object> object, Visit visit) {
  const v8::Local<v8::Context> context = CurrentContext();
  v8::Local<v8::Array> keys;
  if (!object
           ->GetOwnPropertyNames(context,
                                 static_cast<v8::PropertyFilter>(
                                     v8::ONLY_ENUMERABLE | v8::SKIP_SYMBOLS),
                                 v8::KeyConversionMode::kConvertToString)
           .ToLocal(&keys)) {
    return false;
  }
  for (uint32_t i = 0; i < keys->Length(); ++i) {
    Value key;
    Value value;
    if (!keys->Get(context, i).ToLocal(&key) ||
        !object->Get(context, key).ToLocal(&value) ||
        !visit(key.As<v8::Name>(), value)) {
      return false;
    }
  }
  return true;
}

// What structured clone leaves out of an error: a name of its own, and its
// other fields, as far as they can be copied.
Value FieldsOf(Value thrown) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  if (!thrown->IsNativeError()) return v8::Undefined(isolate);
  const v8::Local<v8::Object> error = thrown.As<v8::Object>();
  const v8::Local<v8::Object> fields = v8::Object::New(isolate);
  const auto add = [&](v8::Local<v8::Name> key, Value value) {
    const v8::TryCatch ignored(isolate);
    if (Encode(0, {value})) {
      fields->CreateDataProperty(CurrentContext(), key, value).Check();
    }
    return true;
  };
  const v8::TryCatch ignored(isolate);
  Value name;
  if (error->Get(CurrentContext(), Text("name")).ToLocal(&name)) {
    add(Text("name"), name);
    ForEachProperty(error, add);
  }
  return fields;
}

Message WithinLimit(Message outcome) {
  if (outcome.size <= protocol::kMaxMessageSize) return outcome;
  return EncodeTag(protocol::kTooLarge);
}

}  // namespace

v8::Local<v8::String> Text(std::string_view utf8) {
  return v8::String::NewFromUtf8(v8::Isolate::GetCurrent(), utf8.data(),
                                 v8::NewStringType::kNormal,
                                 static_cast<int>(utf8.size()))
      .ToLocalChecked();
}

std::optional<Message> Encode(uint32_t tag,
                              std::initializer_list<Value> values) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  const v8::Local<v8::Context> context = CurrentContext();
  Writer writer;
  v8::ValueSerializer serializer(isolate, &writer);
  serializer.WriteHeader();
  serializer.WriteValue(context, v8::Integer::NewFromUnsigned(isolate, tag))
      .Check();
  for (const Value value : values) {
    if (serializer.WriteValue(context, value).IsNothing()) return std::nullopt;
  }
  const auto [bytes, size] = serializer.Release();
  return Message{decltype(Message::bytes)(bytes), size};
}

Message EncodeTag(uint32_t tag) { return Encode(tag, {}).value_or(Message{}); }

bool Decode(const Message& message, std::span<Value> values) {
  const v8::Local<v8::Context> context = CurrentContext();
  Reader reader(message);
  if (reader.values.ReadHeader(context).IsNothing()) return false;
  for (Value& value : values) {
    if (!reader.values.ReadValue(context).ToLocal(&value)) return false;
  }
  return true;
}

Message EncodeReturned(Value value) {
  Value failure;
  {
    const v8::TryCatch caught(v8::Isolate::GetCurrent());
    if (auto outcome = Encode(protocol::kReturned, {value})) {
      return WithinLimit(std::move(*outcome));
    }
    failure = caught.Exception();
  }
  return EncodeThrown(failure);
}

Message EncodeThrown(Value thrown) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  // Copying may throw something else, which may not be copied either.
  for (int attempt = 0; attempt < 2; ++attempt) {
    const Value fields = FieldsOf(thrown);
    const v8::TryCatch caught(isolate);
    if (auto outcome = Encode(protocol::kThrew, {thrown, fields})) {
      return WithinLimit(std::move(*outcome));
    }
    thrown = caught.Exception();
  }
  return EncodeTag(protocol::kUncopyable);
}

bool CopyProperties(v8::Local<v8::Object> from, v8::Local<v8::Object> to) {
  return ForEachProperty(from, [&](v8::Local<v8::Name> key, Value value) {
    return to->CreateDataProperty(CurrentContext(), key, value).IsJust();
  });
}

}  // namespace donky
