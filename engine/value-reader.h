// Reads values as protocol/schema.ts describes. It runs none of the script, and
// checks every size, because JavaScript can give it bytes too.
#ifndef DONKY_ENGINE_VALUE_READER_H_
#define DONKY_ENGINE_VALUE_READER_H_

#include <array>
#include <unordered_map>
#include <vector>

#include "engine/value-format.h"
#include "engine/values.h"

namespace donky {

class ValueReader {
 public:
  // values.h explains `handles`.
  explicit ValueReader(Bytes message, v8::Local<v8::Array> handles = {})
      : message_(message), rest_(message), handles_(handles) {}

  // These fail by throwing.
  bool Read(Value* value);
  // These two make no string and no array, if they can help it.
  bool ReadName(std::string* name);
  bool ReadArguments(Arguments* arguments);

 private:
  using Object = v8::Local<v8::Object>;
  // The offset of an object's tag, if a reference names it.
  using Id = std::optional<uint32_t>;

  // The bytes of a list of keys, with their count.
  struct Shape {
    const uint8_t* bytes;
    uint32_t size;
    uint32_t hash;
  };

  // Those that read bytes give zeros once the message has run out.
  bool Accept(protocol::Tag tag);
  Bytes Take(size_t size);
  uint8_t TakeByte();
  uint32_t TakeNumber();
  double TakeDouble();
  Bytes TakeBytes() { return Take(TakeNumber()); }

  MaybeValue Fail();
  MaybeValue ReadAny();
  MaybeValue ReadUtf16();
  MaybeValue ReadBigInt();
  MaybeValue ReadObject(uint8_t tag, Id id);
  MaybeValue ReadLeaf(uint8_t tag);
  MaybeValue ReadHandle();
  MaybeValue ReadBuffer();
  MaybeValue ReadView();
  bool ReadShape(uint8_t slot);
  MaybeValue ReadFields(Shape shape, Id id);
  MaybeValue ReadArray(bool sparse, Id id);
  MaybeValue ReadCollection(bool is_map, Id id);
  MaybeValue ReadError(Id id);
  MaybeValue ReadProperties(Object object, v8::PropertyAttribute = v8::None);
  Object Add(Id id, Object object);

  v8::Isolate* isolate_ = v8::Isolate::GetCurrent();
  v8::Local<v8::Context> context_ = isolate_->GetCurrentContext();
  Bytes message_;
  Bytes rest_;
  bool overrun_ = false;
  v8::Local<v8::Array> handles_;
  std::unordered_map<uint32_t, v8::Global<v8::Object>> shared_;
  std::array<Shape, protocol::kShapeSlots> shapes_;
  uint32_t filled_slots_ = 0;  // A bit for each.
  // Those of the objects that are being read, the innermost last.
  std::vector<MaybeValue> fields_;
};

}  // namespace donky

#endif  // DONKY_ENGINE_VALUE_READER_H_
