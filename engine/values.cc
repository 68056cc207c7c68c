#include "engine/values.h"

#include <cstring>
#include <tuple>

#include "engine/code-cache.h"
#include "engine/error-fields.h"
#include "engine/host.h"
#include "engine/reader.h"
#include "engine/stop.h"

namespace donky {
namespace {

v8::Local<v8::Private> HandleMark() {
  static v8::Eternal<v8::Private> mark(
      v8::Isolate::GetCurrent(), v8::Private::New(v8::Isolate::GetCurrent()));
  return mark.Get(v8::Isolate::GetCurrent());
}

class Writer final : public v8::ValueSerializer::Delegate {
 public:
  explicit Writer(v8::Local<v8::Array> handles = {})
      : handles_(handles), values_(v8::Isolate::GetCurrent(), this) {
    values_.WriteHeader();
  }

  bool Write(Value value) {
    return !Stopping() && values_.WriteValue(CurrentContext(), value).IsJust();
  }

  // What has been written, and then zeros. V8 does not say where it has got to.
  std::span<const uint8_t> Buffer() const { return buffer_; }

  Message Finish() {
    const auto [bytes, size] = values_.Release();
    return {decltype(Message::bytes)(bytes), size};
  }

  void ThrowDataCloneError(v8::Local<v8::String> message) override {
    v8::Local<v8::Object> error;
    if (!Read(v8::Exception::Error(message), &error)) return;
    std::ignore = error->CreateDataProperty(CurrentContext(), Text("name"),
                                            Text("DataCloneError"));
    v8::Isolate::GetCurrent()->ThrowException(error);
  }

  bool HasCustomHostObject(v8::Isolate* /*isolate*/) override {
    return !handles_.IsEmpty();
  }

  v8::Maybe<bool> IsHostObject(v8::Isolate* /*isolate*/,
                               v8::Local<v8::Object> object) override {
    return object->HasPrivate(CurrentContext(), HandleMark());
  }

  v8::Maybe<bool> WriteHostObject(v8::Isolate* isolate,
                                  v8::Local<v8::Object> object) override {
    if (handles_.IsEmpty()) return Delegate::WriteHostObject(isolate, object);
    const uint32_t index = handles_->Length();
    values_.WriteUint32(index);
    return handles_->CreateDataProperty(CurrentContext(), index, object);
  }

  // V8 would report a failure as a value that cannot be cloned.
  void* ReallocateBufferMemory(void* old, size_t size,
                               size_t* actual) override {
    auto* grown = static_cast<uint8_t*>(realloc(old, size));
    if (grown == nullptr) ExitOutOfMemory();
    memset(grown + buffer_.size(), 0, size - buffer_.size());
    buffer_ = {grown, size};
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

 private:
  v8::Local<v8::Array> handles_;
  std::span<const uint8_t> buffer_;
  v8::ValueSerializer values_;
};

class Reader final : public v8::ValueDeserializer::Delegate {
 public:
  explicit Reader(Bytes message, v8::Local<v8::Array> handles = {})
      : values(v8::Isolate::GetCurrent(), message.data(), message.size(), this),
        handles_(handles) {}

  // Each starts with a number: a handle's, a host function's, or kCodeCache.
  v8::MaybeLocal<v8::Object> ReadHostObject(v8::Isolate* /*isolate*/) override {
    uint32_t number = 0;
    v8::Local<v8::Function> function;
    if (!values.ReadUint32(&number)) return {};
    if (!handles_.IsEmpty()) {
      return ElementOf(handles_, number)->ToObject(CurrentContext());
    }
    if (number == 0xffffffff) return ReadCodeCache();
    if (!NewHostFunction(number).ToLocal(&function)) return {};
    return function;
  }

  v8::ValueDeserializer values;

 private:
  v8::MaybeLocal<v8::Object> ReadCodeCache() {
    uint32_t size = 0;
    const void* bytes = nullptr;
    if (!values.ReadUint32(&size) || !values.ReadRawBytes(size, &bytes)) {
      return {};
    }
    return CodeCache::FromHost({static_cast<const uint8_t*>(bytes), size});
  }

  v8::Local<v8::Array> handles_;
};

std::optional<Message> Serialize(Value value) {
  Writer writer;
  if (!writer.Write(value)) return std::nullopt;
  return writer.Finish();
}

bool CanCopy(Value value) {
  const v8::TryCatch ignored(v8::Isolate::GetCurrent());
  return Serialize(value).has_value();
}

Message WithinLimit(Message outcome) {
  if (outcome.size <= protocol::kMaxMessageSize) return outcome;
  return EncodeTag(protocol::kTooLarge);
}

}  // namespace

String Text(std::string_view utf8) {
  return v8::String::NewFromUtf8(v8::Isolate::GetCurrent(), utf8.data(),
                                 v8::NewStringType::kNormal,
                                 static_cast<int>(utf8.size()))
      .ToLocalChecked();
}

std::string Utf8(String text) {
  const v8::String::Utf8Value utf8(v8::Isolate::GetCurrent(), text);
  return {*utf8, utf8.length()};
}

void ThrowTypeError(std::string_view message) {
  v8::Isolate::GetCurrent()->ThrowException(
      v8::Exception::TypeError(Text(message)));
}

void ThrowRangeError(std::string_view message) {
  v8::Isolate::GetCurrent()->ThrowException(
      v8::Exception::RangeError(Text(message)));
}

v8::MaybeLocal<v8::Function> NewFunction(v8::FunctionCallback callback,
                                         Value data) {
  return v8::Function::New(CurrentContext(), callback, data, 0,
                           v8::ConstructorBehavior::kThrow);
}

v8::Local<v8::Object> NewBareObject() {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  return v8::Object::New(isolate, v8::Null(isolate), nullptr, nullptr, 0);
}

bool HasElement(v8::Local<v8::Array> array, uint32_t index) {
  return array->HasRealIndexedProperty(CurrentContext(), index)
      .FromMaybe(false);
}

Value ElementOf(v8::Local<v8::Array> array, uint32_t index) {
  const Value missing = v8::Undefined(v8::Isolate::GetCurrent());
  if (!HasElement(array, index)) return missing;
  return array->Get(CurrentContext(), index).FromMaybe(missing);
}

std::span<uint8_t> BytesOf(v8::Local<v8::ArrayBufferView> view) {
  if (view->ByteLength() == 0) return {};
  return {static_cast<uint8_t*>(view->Buffer()->Data()) + view->ByteOffset(),
          view->ByteLength()};
}

v8::Local<v8::Uint8Array> NewBytes(std::span<const uint8_t> bytes) {
  const v8::Local<v8::ArrayBuffer> buffer =
      v8::ArrayBuffer::New(v8::Isolate::GetCurrent(), bytes.size());
  memcpy(buffer->Data(), bytes.data(), bytes.size());
  return v8::Uint8Array::New(buffer, 0, bytes.size());
}

void MarkAsHandle(v8::Local<v8::Object> object) {
  std::ignore = object->SetPrivate(CurrentContext(), HandleMark(),
                                   v8::True(v8::Isolate::GetCurrent()));
}

std::optional<Message> Encode(uint32_t tag, Value value,
                              v8::Local<v8::Array> handles) {
  Writer writer(handles);
  if (!writer.Write(
          v8::Integer::NewFromUnsigned(v8::Isolate::GetCurrent(), tag)) ||
      !writer.Write(value)) {
    return std::nullopt;
  }
  const bool has_errors = value->IsNativeError() ||
                          (value->IsObject() && MayHoldError(writer.Buffer()));
  // Decode() needs three values, and may be given a message that has handles.
  if (has_errors || !handles.IsEmpty()) {
    Value errors = v8::Undefined(v8::Isolate::GetCurrent());
    if (has_errors) errors = ListErrors(value, CanCopy);
    if (!writer.Write(errors)) return std::nullopt;
  }
  return writer.Finish();
}

bool Decode(Bytes message, Value* first, Value* second,
            v8::Local<v8::Array> handles) {
  const v8::Local<v8::Context> context = CurrentContext();
  Reader reader(message, handles);
  Value third;
  v8::Local<v8::Array> errors;
  return reader.values.ReadHeader(context).IsJust() &&
         reader.values.ReadValue(context).ToLocal(first) &&
         reader.values.ReadValue(context).ToLocal(second) &&
         reader.values.ReadValue(context).ToLocal(&third) &&
         (!Is(third, &errors) || RestoreErrors(errors));
}

bool DecodeCall(Bytes message, std::string* name,
                v8::LocalVector<v8::Value>* arguments) {
  Value first;
  Value second;
  String text;
  List<v8::Value> list;
  if (!Decode(message, &first, &second) || !Read(first, &text) ||
      !Read(second, &list)) {
    return false;
  }
  *name = Utf8(text);
  arguments->insert(arguments->end(), list.begin(), list.end());
  return true;
}

std::optional<Message> EncodeArguments(const CallInfo& info) {
  v8::Isolate* isolate = info.GetIsolate();
  v8::LocalVector<v8::Value> arguments(isolate);
  for (int i = 0; i < info.Length(); ++i) arguments.push_back(info[i]);
  auto message =
      Encode(0, v8::Array::New(isolate, arguments.data(), arguments.size()));
  if (!message || message->size <= protocol::kMaxMessageSize) return message;
  ThrowRangeError("The arguments of a host function take more than 128 MiB.");
  return std::nullopt;
}

v8::MaybeLocal<v8::Value> Clone(Value value) {
  const std::optional<Message> message = Serialize(value);
  if (!message) return {};
  Reader reader(BytesOf(*message));
  if (reader.values.ReadHeader(CurrentContext()).IsNothing()) return {};
  return reader.values.ReadValue(CurrentContext());
}

// By hand, because it must work while V8 is terminating a script.
Message EncodeTag(protocol::Outcome tag) {
  const uint8_t bytes[] = {0xff, 16, 'I', static_cast<uint8_t>(2 * tag)};
  Message message = NewMessage(sizeof bytes);
  memcpy(message.bytes.get(), bytes, sizeof bytes);
  return message;
}

bool IsReturned(const Message& outcome) {
  const Message tag = EncodeTag(protocol::kReturned);
  return outcome.size >= tag.size &&
         memcmp(outcome.bytes.get(), tag.bytes.get(), tag.size) == 0;
}

Message EncodeReturned(Value value) {
  Value failure;
  {
    const v8::TryCatch caught(v8::Isolate::GetCurrent());
    if (auto outcome = Encode(protocol::kReturned, value)) {
      return WithinLimit(std::move(*outcome));
    }
    failure = caught.Exception();
  }
  return EncodeThrown(failure);
}

Message EncodeThrown(Value thrown) {
  // Copying may throw something else, which may not be copied either.
  for (int attempt = 0; attempt < 2 && !Stopping(); ++attempt) {
    const v8::TryCatch caught(v8::Isolate::GetCurrent());
    if (auto outcome = Encode(protocol::kThrew, thrown)) {
      return WithinLimit(std::move(*outcome));
    }
    if (Stopping()) break;
    const Value failure = caught.Exception();
    v8::Local<v8::Object> error;
    thrown = attempt == 0 && thrown->IsNativeError() && Is(thrown, &error)
                 ? WithoutCause(error)
                 : failure;
  }
  return EncodeTag(protocol::kUncopyable);
}

}  // namespace donky
