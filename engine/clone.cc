#include "engine/clone.h"

#include <tuple>
#include <vector>

#include "engine/web-objects.h"

namespace donky {
namespace {

using Function = v8::Local<v8::Function>;
using Object = v8::Local<v8::Object>;

class CheckingDelegate : public v8::ValueSerializer::Delegate {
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

MaybeValue Call(Function function, std::span<Value> arguments) {
  return function->Call(CurrentContext(),
                        v8::Undefined(v8::Isolate::GetCurrent()),
                        static_cast<int>(arguments.size()), arguments.data());
}

// What a copy shares with its original, by the numbers that stand for it.
struct Shared {
  std::vector<std::shared_ptr<v8::BackingStore>> buffers;
  std::vector<v8::CompiledWasmModule> modules;
};

class CloneWriter final : public CheckingDelegate {
 public:
  CloneWriter(Function copy, Function refuse) : copy_(copy), refuse_(refuse) {}

  v8::ValueSerializer& serializer() { return serializer_; }
  const Shared& shared() const { return shared_; }

  void ThrowDataCloneError(String message) override {
    Value argument = message;
    if (Value error; Call(refuse_, {&argument, 1}).ToLocal(&error)) {
      v8::Isolate::GetCurrent()->ThrowException(error);
    }
  }

  bool HasCustomHostObject(v8::Isolate* /*isolate*/) override { return true; }

  v8::Maybe<bool> IsHostObject(v8::Isolate* /*isolate*/,
                               Object object) override {
    String name;
    if (!web_objects_.FindClass(object, &name)) return v8::Nothing<bool>();
    return v8::Just(!name.IsEmpty());
  }

  v8::Maybe<bool> WriteHostObject(v8::Isolate* /*isolate*/,
                                  Object object) override {
    Value argument = object;
    uint32_t index = 0;
    if (!Read(Call(copy_, {&argument, 1}), &index)) return v8::Nothing<bool>();
    serializer_.WriteUint32(index);
    return v8::Just(true);
  }

  v8::Maybe<uint32_t> GetWasmModuleTransferId(
      v8::Isolate* /*isolate*/,
      v8::Local<v8::WasmModuleObject> module) override {
    shared_.modules.push_back(module->GetCompiledModule());
    return v8::Just(static_cast<uint32_t>(shared_.modules.size() - 1));
  }

  v8::Maybe<uint32_t> GetSharedArrayBufferId(
      v8::Isolate* /*isolate*/,
      v8::Local<v8::SharedArrayBuffer> buffer) override {
    shared_.buffers.push_back(buffer->GetBackingStore());
    return v8::Just(static_cast<uint32_t>(shared_.buffers.size() - 1));
  }

 private:
  Function copy_;
  Function refuse_;
  WebObjects web_objects_;
  Shared shared_;
  // It comes last, because its constructor calls HasCustomHostObject().
  v8::ValueSerializer serializer_{v8::Isolate::GetCurrent(), this};
};

class CloneReader final : public v8::ValueDeserializer::Delegate {
 public:
  CloneReader(Bytes bytes, const Shared& shared, v8::Local<v8::Array> objects)
      : shared_(shared),
        objects_(objects),
        deserializer_(v8::Isolate::GetCurrent(), bytes.data(), bytes.size(),
                      this) {}

  v8::ValueDeserializer& deserializer() { return deserializer_; }

  v8::MaybeLocal<v8::Object> ReadHostObject(v8::Isolate* /*isolate*/) override {
    uint32_t index = 0;
    Object object;
    if (!deserializer_.ReadUint32(&index) ||
        !Read(ElementOf(objects_, index), &object)) {
      return {};
    }
    return object;
  }

  v8::MaybeLocal<v8::WasmModuleObject> GetWasmModuleFromId(
      v8::Isolate* isolate, uint32_t id) override {
    return v8::WasmModuleObject::FromCompiledModule(isolate,
                                                    shared_.modules.at(id));
  }

  v8::MaybeLocal<v8::SharedArrayBuffer> GetSharedArrayBufferFromId(
      v8::Isolate* isolate, uint32_t id) override {
    return v8::SharedArrayBuffer::New(isolate, shared_.buffers.at(id));
  }

 private:
  const Shared& shared_;
  v8::Local<v8::Array> objects_;
  v8::ValueDeserializer deserializer_;
};

MaybeValue ReadWhole(v8::ValueDeserializer* reader) {
  if (reader->ReadHeader(CurrentContext()).IsNothing()) return {};
  return reader->ReadValue(CurrentContext());
}

}  // namespace

MaybeValue Clone(Value value, const List<v8::Object>& transferred,
                 Function copy, Function finish, Function refuse) {
  CloneWriter writer(copy, refuse);
  v8::Local<v8::ArrayBuffer> buffer;
  for (uint32_t i = 0; i < transferred.size(); ++i) {
    if (Is(transferred[i], &buffer)) {
      writer.serializer().TransferArrayBuffer(i, buffer);
    }
  }
  writer.serializer().WriteHeader();
  v8::Local<v8::Array> objects;
  if (writer.serializer().WriteValue(CurrentContext(), value).IsNothing() ||
      !Read(Call(finish, {}), &objects)) {
    return {};
  }
  const auto [bytes, size] = writer.serializer().Release();
  const Message message{decltype(Message::bytes)(bytes), size};
  CloneReader reader(BytesOf(message), writer.shared(), objects);
  for (uint32_t i = 0; i < transferred.size(); ++i) {
    if (Is(ElementOf(objects, i), &buffer)) {
      reader.deserializer().TransferArrayBuffer(i, buffer);
    }
  }
  return ReadWhole(&reader.deserializer());
}

bool CheckCloneable(Value value) {
  CheckingDelegate delegate;
  v8::ValueSerializer writer(v8::Isolate::GetCurrent(), &delegate);
  return writer.WriteValue(CurrentContext(), value).IsJust();
}

MaybeValue NewError(uint8_t type, String message) {
  // In version 15 of V8's format, which it goes on reading. A dot ends it.
  const uint8_t bytes[] = {0xff, 15, 'r', static_cast<uint8_t>(".ERFSTU"[type]),
                           '.'};
  v8::Local<v8::Object> blank;
  v8::Local<v8::Object> error;
  v8::ValueDeserializer reader(v8::Isolate::GetCurrent(), bytes, sizeof bytes);
  if (!Read(ReadWhole(&reader), &blank)) return {};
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
