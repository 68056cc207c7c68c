#include "engine/clone.h"

#include <tuple>

#include "engine/reader.h"

namespace donky {
namespace {

class Delegate final : public v8::ValueSerializer::Delegate {
 public:
  void ThrowDataCloneError(v8::Local<v8::String> message) override {
    v8::Local<v8::Object> error;
    if (!Read(v8::Exception::Error(message), &error)) return;
    std::ignore = error->CreateDataProperty(CurrentContext(), Text("name"),
                                            Text("DataCloneError"));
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

MaybeValue Deserialize(Bytes bytes) {
  v8::ValueDeserializer reader(v8::Isolate::GetCurrent(), bytes.data(),
                               bytes.size());
  if (reader.ReadHeader(CurrentContext()).IsNothing()) return {};
  return reader.ReadValue(CurrentContext());
}

}  // namespace

MaybeValue Clone(Value value) {
  Delegate delegate;
  v8::ValueSerializer writer(v8::Isolate::GetCurrent(), &delegate);
  writer.WriteHeader();
  if (writer.WriteValue(CurrentContext(), value).IsNothing()) return {};
  const auto [bytes, size] = writer.Release();
  const Message message{decltype(Message::bytes)(bytes), size};
  return Deserialize(BytesOf(message));
}

MaybeValue NewError(uint8_t type, String message) {
  // In version 15 of V8's format, which it goes on reading. A dot ends it.
  const uint8_t bytes[] = {0xff, 15, 'r', static_cast<uint8_t>(".ERFSTU"[type]),
                           '.'};
  v8::Local<v8::Object> blank;
  v8::Local<v8::Object> error;
  if (!Read(Deserialize(bytes), &blank)) return {};
  if (message.IsEmpty()) return blank;
  // A stack begins with the message that the error was made with.
  if (!Read(v8::Exception::Error(message), &error) ||
      error->SetPrototype(CurrentContext(), blank->GetPrototype())
          .IsNothing()) {
    return {};
  }
  return error;
}

}  // namespace donky
