// Writes values as protocol/schema.ts describes. It copies what structured
// clone does, and also an error's name and those of its fields that can be
// copied. It refuses web objects, which a copy would empty. Functions and
// streams cross as handles.
#ifndef DONKY_ENGINE_VALUE_WRITER_H_
#define DONKY_ENGINE_VALUE_WRITER_H_

#include <array>
#include <deque>
#include <vector>

#include "engine/handles/handles.h"
#include "engine/value-format.h"
#include "engine/values.h"
#include "engine/web-objects.h"

namespace donky {

// The offset at which each object has been written.
class Identities {
 public:
  // Adds `object` at `offset` if it is new. Returns the offset that it has.
  uint32_t FindOrAdd(v8::Local<v8::Object> object, uint32_t offset);
  void ForgetFrom(uint32_t offset);

 private:
  struct Entry {
    v8::Global<v8::Object> object;
    uint32_t offset;
    uint32_t hash;
    Entry* older;  // In the same bucket.
  };

  Entry*& Bucket(uint32_t hash) {
    return buckets_[hash & (buckets_.size() - 1)];
  }

  std::deque<Entry> entries_;
  std::vector<Entry*> buckets_;
};

class ValueWriter {
 public:
  // values.h explains `handles`. Only the isolated-vm layer has them, and its
  // copies and its errors are V8's own, as in isolated-vm.
  explicit ValueWriter(v8::Local<v8::Array> handles) : handles_(handles) {}
  explicit ValueWriter(handles::Sending sending) : sending_(sending) {}

  // These run getters. They fail by throwing, because the turn is stopping, or
  // because the message is too large. In a DataCloneError, the path to what was
  // refused starts with `name`.
  bool WriteRoot(Value value, std::string_view name);
  bool WriteArguments(const CallInfo& info);

  void WriteInt32(int32_t number);

  bool too_large() const { return too_large_; }
  Message Finish() { return std::move(message_); }

 private:
  using Object = v8::Local<v8::Object>;
  using Array = v8::Local<v8::Array>;

  // Where a list of keys is in the message.
  struct Shape {
    uint32_t offset;
    uint32_t size;
  };

  uint32_t Offset() const { return static_cast<uint32_t>(message_.size); }
  uint8_t* At(uint32_t offset) const { return message_.bytes.get() + offset; }
  Bytes BytesAt(Shape shape) const { return {At(shape.offset), shape.size}; }
  bool Fits(size_t size);
  void Reserve(size_t size);
  void Grow(size_t needed);
  void PutByte(uint8_t byte);
  void PutRaw(const void* bytes, size_t size);
  void PutNumber(size_t number);
  void PutDouble(protocol::Tag tag, double number);
  bool PutBytes(const void* bytes, size_t size);
  Shape PutShape(Bytes keys);

  // A refusal throws nothing at first. Each function that it returns through
  // adds its step of the path, and ThrowRefusal() ends it. All return false.
  bool Refuse(Value value, Value reason);
  bool FailAt(Value step);
  bool FailAt(uint32_t index);
  bool ThrowRefusal(std::string_view name);
  bool AskV8(Value value);
  bool RefuseIfWeb(Object object);

  bool Write(Value value);
  bool WritePrimitive(Value value);
  bool WriteBigInt(v8::Local<v8::BigInt> number);
  bool WriteObject(Object object);
  std::optional<bool> WriteIfHandle(Object object);
  bool WriteBuiltIn(Object object);
  bool WriteField(Value value);
  bool WriteOrdinary(Object object);
  bool WriteByKeys(Object object, bool examine);
  bool ListKeys(Array keys);
  bool WriteArray(Array array);
  bool WriteLeadingPrimitives(Array array, uint32_t length, uint32_t* count,
                              Value* next);
  bool WriteProperties(Object object, Array keys, uint32_t first, uint32_t end);
  bool WriteItems(protocol::Tag tag, Array items);
  bool WriteView(v8::Local<v8::ArrayBufferView> view);
  bool WriteError(Object error);
  bool FindWebFields(Object error, Object* fields);
  bool WriteErrorField(Object error, String key, bool as_text = false);
  bool Get(Object object, Value key, Value* value);

  v8::Isolate* isolate_ = v8::Isolate::GetCurrent();
  v8::Local<v8::Context> context_ = isolate_->GetCurrentContext();
  Array handles_;
  handles::Sending sending_ = handles::Sending::kData;
  Message message_;
  size_t capacity_ = 0;
  // The bytes of fields that were begun, and could not be copied.
  size_t discarded_ = 0;
  bool too_large_ = false;
  // The value, V8's reason if it gave one, and the steps from the last to the
  // first.
  std::vector<v8::Global<v8::Value>> refusal_;
  WebObjects web_objects_;
  Identities identities_;
  std::array<Shape, protocol::kShapeSlots> shapes_;
  uint32_t shape_count_ = 0;
  std::vector<uint8_t> listed_keys_;
};

}  // namespace donky

#endif  // DONKY_ENGINE_VALUE_WRITER_H_
