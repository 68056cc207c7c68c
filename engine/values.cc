#include "engine/values.h"

#include <algorithm>
#include <cstring>
#include <tuple>

#include "engine/reader.h"
#include "engine/stop.h"
#include "engine/value-reader.h"
#include "engine/value-writer.h"

namespace donky {
namespace {

// How many are in progress.
uint32_t decodes = 0;

v8::Eternal<v8::Function> object_keys;
uintptr_t stack_limit = 0;

uintptr_t StackPosition() {
  return reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
}

v8::Local<v8::Private> HandleMark() {
  static v8::Eternal<v8::Private> mark(
      v8::Isolate::GetCurrent(), v8::Private::New(v8::Isolate::GetCurrent()));
  return mark.Get(v8::Isolate::GetCurrent());
}

// Empty if copying has thrown.
std::optional<Message> EncodeOutcome(protocol::Outcome tag, Value value,
                                     handles::Sending sending) {
  ValueWriter writer(sending);
  writer.WriteInt32(tag);
  if (writer.WriteRoot(value, tag == protocol::kThrew ? "thrown" : "result")) {
    return writer.Finish();
  }
  if (writer.too_large()) return EncodeTag(protocol::kTooLarge);
  return std::nullopt;
}

}  // namespace

void InstallValues(size_t stack_size) {
  // So that the error for a full stack can itself be copied.
  constexpr size_t kOverdraft = size_t{12} * 1024;
  stack_limit = StackPosition() - stack_size - kOverdraft;
  const v8::Local<v8::Context> context = CurrentContext();
  v8::Local<v8::Object> object;
  v8::Local<v8::Function> keys;
  if (!Read(context->Global()->Get(context, Text("Object")), &object) ||
      !Read(object->Get(context, Text("keys")), &keys)) {
    abort();
  }
  object_keys.Set(v8::Isolate::GetCurrent(), keys);
}

bool HasStackRoom() {
  if (StackPosition() > stack_limit) return true;
  ThrowRangeError("Maximum call stack size exceeded");
  return false;
}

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

// It is several times faster than the API's function, which has no cache.
MaybeValue KeysOf(v8::Local<v8::Object> object) {
  v8::Isolate* isolate = v8::Isolate::GetCurrent();
  Value argument = object;
  return object_keys.Get(isolate)->Call(isolate, CurrentContext(),
                                        v8::Undefined(isolate), 1, &argument);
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

bool IsHandle(v8::Local<v8::Object> object) {
  return !object->IsProxy() &&
         object->HasPrivate(CurrentContext(), HandleMark()).FromMaybe(false);
}

std::optional<Message> Encode(uint32_t tag, Value value,
                              v8::Local<v8::Array> handles) {
  ValueWriter writer(handles);
  writer.WriteInt32(static_cast<int32_t>(tag));
  if (writer.WriteRoot(value, "value")) return writer.Finish();
  if (writer.too_large()) ThrowRangeError("A copy takes more than 128 MiB.");
  return std::nullopt;
}

bool IsDecoding() { return decodes != 0; }

bool Decode(Bytes message, Value* first, Value* second,
            v8::Local<v8::Array> handles) {
  ValueReader reader(message, handles);
  decodes++;
  const bool read = reader.Read(first) && reader.Read(second);
  decodes--;
  return read;
}

bool DecodeCall(Bytes message, std::string* name, Arguments* arguments) {
  ValueReader reader(message);
  decodes++;
  const bool read = reader.ReadName(name) && reader.ReadArguments(arguments);
  decodes--;
  return read;
}

std::optional<Message> EncodeArguments(const CallInfo& info) {
  handles::ExchangeIfDue();
  ValueWriter writer(handles::Sending::kArguments);
  writer.WriteInt32(0);
  if (writer.WriteArguments(info)) return writer.Finish();
  if (writer.too_large()) {
    ThrowRangeError("The arguments of a host function take more than 128 MiB.");
  }
  return std::nullopt;
}

// With no call into V8, because it must work while V8 is terminating a script.
Message EncodeTag(protocol::Outcome tag) {
  const uint8_t bytes[] = {protocol::kInt32, static_cast<uint8_t>(2 * tag)};
  Message message = NewMessage(sizeof bytes);
  memcpy(message.bytes.get(), bytes, sizeof bytes);
  return message;
}

bool IsReturned(const Message& outcome) {
  return outcome.size >= 2 && BytesOf(outcome)[1] == 2 * protocol::kReturned;
}

Message EncodeReturned(Value value, Delivery delivery) {
  if (delivery == Delivery::kDiscard) return EncodeTag(protocol::kReturned);
  const auto sending = delivery == Delivery::kWithFunctions
                           ? handles::Sending::kResultWithFunctions
                           : handles::Sending::kResult;
  Value failure;
  {
    const v8::TryCatch caught(v8::Isolate::GetCurrent());
    if (auto outcome = EncodeOutcome(protocol::kReturned, value, sending)) {
      return std::move(*outcome);
    }
    failure = caught.Exception();
  }
  Message outcome = EncodeThrown(failure);
  if (uint8_t& tag = outcome.bytes.get()[1]; tag == 2 * protocol::kThrew) {
    tag = 2 * protocol::kUncopyable;
  }
  return outcome;
}

Message EncodeThrown(Value thrown) {
  // Copying may throw something else, which may not be copied either.
  for (int attempt = 0; attempt < 2 && !Stopping(); ++attempt) {
    const v8::TryCatch caught(v8::Isolate::GetCurrent());
    if (auto outcome =
            EncodeOutcome(protocol::kThrew, thrown, handles::Sending::kData)) {
      return std::move(*outcome);
    }
    thrown = caught.Exception();
  }
  return EncodeTag(protocol::kUncopyable);
}

}  // namespace donky
